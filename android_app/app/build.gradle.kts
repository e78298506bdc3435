plugins {
    id("com.android.application")
}

// In a checkout, the model and the sample come from the Python package. `deploytool app build` puts its own in assets/.
val shipped = rootProject.file("../deploytool/selection/shipped")
val shippedAssets = layout.buildDirectory.dir("shipped")
val copyShipped = tasks.register<Sync>("copyShipped") {
    from(shipped) { include("selection.tflite", "sample.png") }
    into(shippedAssets)
}
tasks.named("preBuild") { dependsOn(copyShipped) }

android {
    namespace = "dev.deploytool.app"
    compileSdk = libs.versions.target.sdk.get().toInt()

    defaultConfig {
        targetSdk = compileSdk
        versionCode = 1
        ndk.abiFilters += listOf("arm64-v8a", "armeabi-v7a", "x86_64")
    }

    // The build from Debian's tools reads nothing newer.
    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_1_8
        targetCompatibility = JavaVersion.VERSION_1_8
    }

    flavorDimensions += "runtime"
    productFlavors {
        create("litert") {
            isDefault = true
            minSdk = libs.versions.litert.min.sdk.get().toInt()
        }
        create("tflite") {
            minSdk = libs.versions.tflite.min.sdk.get().toInt()
        }
    }

    // Not debuggable, which would slow it, yet signed with the user's own debug key.
    buildTypes["release"].signingConfig = signingConfigs["debug"]
    sourceSets["main"].assets.directories += shippedAssets.get().asFile.path
    productFlavors.names.forEach { sourceSets[it].manifest.srcFile("src/flavors/AndroidManifest.xml") }
    testOptions.unitTests.isIncludeAndroidResources = true
}

dependencies {
    implementation(project(":detector"))
    libs.bundles.litert.get().forEach { "litertImplementation"("$it@aar") }
    libs.bundles.tflite.get().forEach { "tfliteImplementation"("$it@aar") }
    testImplementation(libs.junit)
    testImplementation(libs.robolectric)
}
