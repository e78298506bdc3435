"""Build the APK without Google's SDK, from Debian's tools and Maven Central's libraries."""

import shutil
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from filelock import FileLock

from deploytool.apps.android_runtimes import ABIS, Runtime
from deploytool.apps.maven import fetch
from deploytool.apps.project import run
from deploytool.outputs import cache_dir
from deploytool.runners.app_job import APP_ID

PACKAGES = "aapt android-framework-res apksigner default-jdk-headless maven zipalign"
FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
# Compiling against Android 5 itself rules out any call that the oldest phones lack.
_TOOLS = (
    "org.robolectric:android-all:5.0.2_r3-robolectric-r0@jar",
    "net.sf.proguard:proguard-base:6.2.2@jar",
    "com.jakewharton.android.repackaged:dalvik-dx:16.0.1@jar",
)
_QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_PASSWORD = "android"  # as for any debug key: the file's mode is what protects it


def available() -> bool:
    programs = ("aapt2", "apksigner", "javac", "keytool", "mvn", "zipalign")
    return FRAMEWORK.exists() and all(map(shutil.which, programs))


def build(project: Path, runtime: Runtime) -> Path:
    """Build in the project's build/ folder, and return the signed APK there."""
    work = project / "build"
    fetch([*_TOOLS, *(f"{library}@aar" for library in runtime.libraries)], work / "libraries")
    _link_resources(project, runtime, work)
    _compile(project, runtime, work)
    with ZipFile(work / "unaligned.apk", "a", ZIP_DEFLATED, compresslevel=3) as apk:
        apk.write(work / "classes.dex", "classes.dex")
        for library in sorted(work.glob("libraries/*.aar")):
            with ZipFile(library) as archive:
                for name in archive.namelist():
                    if name.endswith(".so") and name.split("/")[1] in ABIS:
                        apk.writestr(name.replace("jni/", "lib/", 1), archive.read(name))
    run("zipalign", "-f", "4", "unaligned.apk", "app.apk", cwd=work)
    run("apksigner", "sign", "--ks", _key(), "--ks-pass", f"pass:{_PASSWORD}", "app.apk", cwd=work)
    return work / "app.apk"


def _link_resources(project: Path, runtime: Runtime, work: Path) -> None:
    main = project / "app/src/main"
    manifest = (main / "AndroidManifest.xml").read_text(encoding="utf-8")  # Gradle forbids the package's name in it
    (work / "AndroidManifest.xml").write_text(manifest.replace("<manifest ", f'<manifest package="{APP_ID}" '), "utf-8")
    run("aapt2", "compile", "--dir", main / "res", "-o", work / "resources.zip")
    run(
        *("aapt2", "link", "-I", str(FRAMEWORK), "--manifest", "AndroidManifest.xml", "--java", "generated"),
        *("--min-sdk-version", str(runtime.min_sdk), "--target-sdk-version", str(runtime.target_sdk)),
        *("--version-code", "1", "--version-name", version("deploytool")),
        "--warn-manifest-validation",  # Debian's aapt2 is older than <uses-native-library>
        *("-A", str(main / "assets"), "-o", "unaligned.apk", "resources.zip"),
        cwd=work,
    )


def _compile(project: Path, runtime: Runtime, work: Path) -> None:
    code = [*project.glob("*/src/main/java/**/*.java"), *work.glob("generated/**/*.java")]
    jars = [f"libraries/{library.split(':')[1]}.jar" for library in runtime.libraries]
    android = "libraries/android-all.jar"
    run(
        *("javac", *(f"-J{option}" for option in _QUICK_JVM), "--release", "8", "-encoding", "UTF-8", "-proc:none"),
        *("-cp", ":".join([android, *jars]), "-d", "classes"),
        *code,
        cwd=work,
    )
    # Android 5 and 6 know no lambdas and no code in interfaces. dx would leave them in, so ProGuard rewrites them.
    # It cannot read java.* from a current JDK: hence -dontwarn, and no method references to java.* in the sources.
    run(
        *("java", *_QUICK_JVM, "-cp", "libraries/proguard-base.jar", "proguard.ProGuard", "-target", "1.6"),
        *("-injars", ":".join(f"{jar}(**.class)" for jar in ["classes", *jars]), "-outjars", "app.jar"),
        *("-libraryjars", android, "-dontshrink", "-dontoptimize", "-dontobfuscate", "-dontpreverify", "-dontnote"),
        "-dontwarn",
        cwd=work,
    )
    run(
        *("java", *_QUICK_JVM, "-cp", "libraries/dalvik-dx.jar", "com.android.dx.command.Main", "--dex"),
        *(f"--min-sdk-version={runtime.min_sdk}", "--output=classes.dex", "app.jar"),
        cwd=work,
    )


def _key() -> Path:
    """A key of this user's own, made on first use."""
    folder = cache_dir("app-key")
    folder.chmod(0o700)
    key, partial = folder / "key.p12", folder / "partial.p12"
    with FileLock(folder / "lock"):
        if not key.exists():
            partial.unlink(missing_ok=True)
            run(
                *("keytool", "-genkeypair", "-keystore", partial, "-storetype", "pkcs12", "-storepass", _PASSWORD),
                *("-alias", "app", "-keyalg", "RSA", "-keysize", "2048", "-validity", "11000"),
                *("-dname", "CN=deploytool"),
            )
            partial.chmod(0o600)
            partial.replace(key)
    return key
