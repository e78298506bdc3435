plugins {
    id("com.android.library")
}

android {
    namespace = "dev.deploytool.selection"
    compileSdk = libs.versions.target.sdk.get().toInt()
    defaultConfig.minSdk = libs.versions.tflite.min.sdk.get().toInt()
}

dependencies {
    // The app that embeds this module brings the runtime: LiteRT 1.4 and TFLite have the same classes.
    compileOnly(libs.tflite.core)
    compileOnly(libs.tflite.api)
}
