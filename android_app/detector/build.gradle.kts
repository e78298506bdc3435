plugins {
    id("com.android.library")
}

android {
    namespace = "dev.deploytool.selection"
    compileSdk = libs.versions.target.sdk.get().toInt()
    defaultConfig.minSdk = libs.versions.tflite.min.sdk.get().toInt()
    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_1_8
        targetCompatibility = JavaVersion.VERSION_1_8
    }
}

dependencies {
    // The app that embeds this module brings the runtime: LiteRT 1.4 and TFLite have the same classes.
    compileOnly(libs.tflite.core)
    compileOnly(libs.tflite.api)
}
