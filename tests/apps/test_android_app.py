"""The APK, and the JVM tests of the classes in it."""

import re
import subprocess
from pathlib import Path
from zipfile import ZIP_STORED, ZipFile

import pytest

from deploytool.apps import maven
from deploytool.apps.android_runtimes import catalog
from deploytool.apps.project import run
from deploytool.selection.builtin import SHIPPED_MODEL
from tests.apps import builds
from tests.support import ROOT

TESTS = ROOT / "android_app/app/src/test"
ANDROIDS = {21: "5.0.2_r3-robolectric-r0-i7", 35: "15-robolectric-12650502-i7"}


def output(*command):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        pytest.fail(re.sub(r"\n\tat (org\.junit|java\.base|org\.robolectric).*", "", done.stdout)[-8000:])
    return done.stdout


def test_the_apk_is_signed_aligned_and_for_android_5(android_app):
    apk = android_app / "build/app.apk"
    signatures = output("apksigner", "verify", "--verbose", apk)
    assert "(JAR signing): true" in signatures  # all that Android 5 and 6 read
    assert "Scheme v2): true" in signatures
    output("zipalign", "-c", "4", apk)
    badging = output("aapt2", "dump", "badging", apk)
    assert "sdkVersion:'21'" in badging
    assert "native-code: 'arm64-v8a' 'armeabi-v7a'" in badging
    assert not re.search("uses-permission|debuggable", badging)
    with ZipFile(apk) as archive:
        assert archive.getinfo("resources.arsc").compress_type == ZIP_STORED  # or Android 11 refuses it
        assert archive.read("assets/selection.tflite") == SHIPPED_MODEL.read_bytes()
        assert archive.read("classes.dex").startswith(b"dex\n035")


def test_the_dex_file_has_nothing_that_android_5_rejects(android_app):
    dump = output("dexdump", "-d", android_app / "build/classes.dex")
    assert "Ldev/deploytool/app/BenchmarkActivity;" in dump
    assert not re.search("invoke-custom|invoke-polymorphic", dump)
    interfaces = [text for text in dump.split("\nClass #") if re.search("Access flags.*INTERFACE", text)]
    assert len(interfaces) > 5
    with_code = {name for text in interfaces for name in re.findall(r"\|\[\w+\] (\S+?):", text)}
    assert {name for name in with_code if not name.endswith("<clinit>")} == set()


def test_the_classes_call_only_android_5s_public_api(android_app, tmp_path):
    signature = "net.sf.androidscents.signature:android-api-level-21:5.0.1_r2@signature"
    maven.fetch([signature, "org.codehaus.mojo:animal-sniffer:1.29.1"], tmp_path)
    checker = ("java", "-cp", f"{tmp_path}/*", builds.DESKTOP / "check/ApiCheck.java", "android-api-level-21.signature")
    said = output(*checker, android_app / "build/app.jar", android_app / "build/desktop")
    assert "java.nio.file" in said  # the desktop's own classes show that the check can fail
    assert [line for line in said.splitlines() if "/build/desktop/" not in line] == []


def test_the_native_libraries_import_only_what_android_5_has(android_app, tmp_path):
    known = set(re.sub("#.*", "", Path(__file__).with_name("android_5_symbols.txt").read_text()).split())
    with ZipFile(android_app / "build/app.apk") as archive:
        libraries = [archive.extract(name) for name in archive.namelist() if name.startswith("lib/arm")]
    assert len(libraries) == 6
    for library in libraries:
        assert {"malloc"} <= builds.imports(library) <= known
        dynamic = output("readelf", "--dynamic", "--version-info", library)
        assert "(HASH)" in dynamic  # its linker cannot read GNU_HASH
        assert not re.search("ANDROID_REL|RELR|0x6000000f|0x60000011|Name: LIBC_", dynamic)


def test_xnnpack_gets_its_threads(android_app, native):
    java = ("env", f"LD_LIBRARY_PATH={native}", "java", "-Djna.nosys=false")
    said = output(*java, "-cp", builds.android_classpath(android_app), "dev.deploytool.app.ThreadsMain", "6")
    assert said.endswith("5 workers\n")


def robolectric(folder, android_app):
    libraries = catalog()["libraries"]
    for (level, version), name in zip(ANDROIDS.items(), ("junit", "robolectric"), strict=True):
        # Two folders, as both Androids are one artifact, and both libraries have a junit.jar.
        maven.fetch([f"org.robolectric:android-all-instrumented:{version}@jar", libraries[name]], folder / str(level))
        (folder / f"{level}/android-all-instrumented.jar").rename(folder / f"android-all-instrumented-{version}.jar")
    android = folder / f"android-all-instrumented-{ANDROIDS[35]}.jar"
    classpath = f"{android_app}/build/app.jar:{folder}/21/*:{folder}/35/*:{android}"
    run("javac", "-proc:none", "-cp", classpath, "-d", folder / "classes", *TESTS.rglob("*.java"))
    (folder / "classes/com/android/tools").mkdir(parents=True)
    (folder / "classes/com/android/tools/test_config.properties").write_text(
        f"android_resource_apk={android_app}/build/app.apk\nandroid_custom_package=dev.deploytool.app\n"
        f"android_merged_manifest={android_app}/build/AndroidManifest.xml\n"
    )
    (folder / "classpath").write_text(f"{folder}/classes:{TESTS}/resources:{classpath}")


@pytest.mark.parametrize("level", ANDROIDS)
def test_under_robolectric(level, once, android_app, native, tmp_path):
    """A process for each Android version, as a JVM loads a native library only once."""
    folder = once(robolectric, android_app)
    properties = {
        "robolectric.offline": "true",
        "robolectric.dependency.dir": folder,
        "robolectric.enabledSdks": level,
        "robolectric.graphicsMode": "NATIVE" if level >= 26 else "LEGACY",
        "java.io.tmpdir": tmp_path,
        "vectors": ROOT / "tests/vectors",
        "model": SHIPPED_MODEL,
        "pictures": tmp_path,
    }
    said = output(
        *("env", f"LD_LIBRARY_PATH={native}", "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        "--add-opens=java.base/java.io=ALL-UNNAMED",
        *(f"-D{name}={value}" for name, value in properties.items()),
        *("-cp", (folder / "classpath").read_text(), "org.junit.runner.JUnitCore"),
        *(f"dev.deploytool.app.{source.stem}" for source in TESTS.rglob("*Test.java")),
    )
    assert int(re.search(r"OK \((\d+) tests\)", said)[1]) >= 12
    assert (tmp_path / f"dragged-{level}.png").exists()
