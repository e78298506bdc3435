"""`app build` and `app install`, and the commands that measure through an app."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from deploytool import apps
from deploytool.apps import android_plain, ios
from deploytool.errors import DeviceError, InputError
from deploytool.runners.app import AppRunner
from deploytool.runners.app_job import APP_ID
from deploytool.selection.builtin import SHIPPED_MODEL
from tests.apps.models import brightness
from tests.apps.phones import UDID, android_phone, script
from tests.phone.lab import MODELS
from tests.support import ROOT, cli, require


def test_an_installed_package_builds_an_apk_with_a_chosen_model_and_reuses_it(tmp_path, monkeypatch):
    require(android_plain.available(), android_plain.PACKAGES)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT], check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if re.search(r"/\.?build/|\.(p12|jks|keystore)$", name)]
        wheel.extractall("site packages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site packages"))
    model = brightness(tmp_path / "my model.tflite")
    done = cli("app", "build", "android", "--model", model, "--out", "a b")
    assert (done.returncode, done.stdout) == (0, "a b/deploytool.apk\n"), done.stderr
    assert ZipFile("a b/deploytool.apk").read("assets/selection.tflite") == model.read_bytes()
    subprocess.run(["apksigner", "verify", "a b/deploytool.apk"], check=True)

    assert "--overwrite" in cli("app", "build", "android", "--model", model, "--out", "a b").stderr
    again = cli("app", "build", "android", "--model", model, "--out", "a b", "--overwrite")
    assert (again.returncode, again.stderr) == (0, "")
    assert cli("app", "build", "ios", "--out", ".").returncode == 0
    assert Path("ios_app/App/LiteRTEngine.swift").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "windows"}, "Choose android or ios"),
        ({"model": "absent.tflite"}, "Cannot read"),
        ({"model": __file__}, "not a .tflite file"),
        ({"model": MODELS / "two_io_float.tflite"}, "not a selection network"),
        ({"model": "new.tflite"}, "2.16. lacks ops of new.tflite: CONV_2D version 99"),
        ({"runtime": "onnx"}, "Choose from: litert, tflite"),
        ({"runtime": "litert"}, "Only Gradle"),
        ({"platform": "ios", "team": "x\nOTHER = 1"}, "not a team id"),
    ],
)
def test_bad_build_input(options, message):
    brightness(Path("new.tflite"), conv_version=99)
    with pytest.raises(InputError, match=message):
        apps.build(**{"platform": "android", **options})


def test_with_no_build_tools_both_remedies_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"ANDROID_HOME.*apt-get install aapt"):
        apps.build("android", model=brightness(tmp_path / "unbuilt.tflite", height=8))


@pytest.fixture
def sdk(tmp_path, monkeypatch):
    """A Gradle whose APK holds the name of the task that it was given."""
    (tmp_path / "sdk/licenses").mkdir(parents=True)
    script(
        tmp_path / "tools/gradle",
        "test -s app/src/main/assets/selection.tflite && for r in litert tflite; do d=app/build/outputs/apk/$r/release;"
        ' mkdir -p $d; echo "$3" >$d/app-$r-release.apk; done',
    )
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path / "sdk"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}{os.pathsep}{os.environ['PATH']}")


def test_install_chooses_each_phones_runtime_and_survives_a_refusal(android_app, native, lab, sdk):
    old, new, locked = phones = [android_phone(lab, android_app, native, android=level) for level in (7, 12, 12)]
    old.path("/data/app.apk").write_text("signed with a foreign key")
    (locked.system / "refuse").touch()
    done = cli("app", "install", *(f"--device={phone.address}" for phone in reversed(phones)))
    assert done.returncode == 3
    assert re.search(r"USER_RESTRICTED.*\n.*Install via USB", done.stderr)
    assert old.path("/data/app.apk").read_text() == ":app:assembleTfliteRelease\n"
    assert new.path("/data/app.apk").read_text() == ":app:assembleLitertRelease\n"


def test_a_runtime_that_would_not_load_is_not_installed(android_app, native, lab):
    phone = android_phone(lab, android_app, native, android=15)
    phone.install("getconf", "echo 16384")
    with pytest.raises(DeviceError, match="16 KB"):
        apps.install(devices=[phone.address])
    with pytest.raises(InputError, match="phones only"):
        apps.install(devices=["host"])


def test_the_ios_project_stands_alone(monkeypatch):
    monkeypatch.setattr(ios, "can_build", lambda: False)
    project = apps.build("ios", team="A1B2C3D4E5")
    assert (project / "App/selection.tflite").read_bytes() == SHIPPED_MODEL.read_bytes()
    settings = dict(re.findall(r"^(\w+) = (.*)", (project / "Settings.xcconfig").read_text(), re.MULTILINE))
    assert settings["DEVELOPMENT_TEAM"] == "A1B2C3D4E5"
    assert settings["PRODUCT_BUNDLE_IDENTIFIER"].startswith(APP_ID)
    assert plistlib.loads((project / settings["INFOPLIST_FILE"]).read_bytes())["CFBundleDocumentTypes"]
    definition = (project / "Deploytool.xcodeproj/project.pbxproj").read_text()
    assert set(re.findall(r"DE\d{22}", definition)) == set(re.findall(r"^\t\t(DE\d{22}) ", definition, re.MULTILINE))
    for path in set(re.findall(r"\b(?:path|relativePath) = (\S+);", definition)) - {"Deploytool.app"}:
        assert (project / path).exists()


def test_on_a_mac_install_builds_for_the_phone(iphone, tmp_path, monkeypatch):
    tool, device = iphone(apps=[])
    monkeypatch.setattr(ios, "can_build", lambda: False)
    with pytest.raises(DeviceError, match="must be built on a Mac"):
        apps.install_on(device)
    monkeypatch.setattr(ios, "can_build", lambda: True)
    with pytest.raises(InputError, match="--team"):
        apps.install_on(device)
    script(tmp_path / "bin/pod", "mkdir Deploytool.xcworkspace")
    script(
        tmp_path / "bin/xcodebuild",
        f'test -d "$3" && echo "$*" | grep -q "id={UDID}.*-allowProvisioningUpdates" || exit 65\n'
        "app=build/Build/Products/Release-iphoneos/Deploytool.app; mkdir -p $app\n"
        f"printf {APP_ID}$(sed -n 's/^DEVELOPMENT_TEAM = //p' Settings.xcconfig) >$app/id",
    )
    monkeypatch.setenv("DEPLOYTOOL_APPLE_TEAM", "A1B2C3D4E5")
    tool.set(report={"runtime": "2.17.0"})
    with device.lock():  # as in a run
        assert AppRunner(device, apps.install_on).prepare([]) == "2.17.0"
    assert device.tool.apps(UDID) == [f"{APP_ID}A1B2C3D4E5"]
    assert len(tool.calls("install")) == 1


def check_bench(done, kind):
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    assert (run["runner"], run["device"]["kind"], run["layer_method"], run["runs"]) == ("app", kind, "slices", 6)
    assert len(run["layers"]) > 5
    assert sum(layer["mean_ms"] for layer in run["layers"]) > 0


def test_bench_on_an_iphone(iphone, ios_app):
    iphone(command=ios_app)
    model = MODELS / "swish_se_float.tflite"
    check_bench(cli("bench", model, "--device", "iphone 13", "--runs", 6, "--json"), "ios")


def test_bench_turns_to_the_app_when_the_binary_cannot_start(android_app, native, lab):
    phone = android_phone(lab, android_app, native)
    shutil.copy(android_app / "build/app.apk", phone.path("/data/app.apk"))
    script(Path("broken/binary"), "echo 'CANNOT LINK EXECUTABLE: cannot locate symbol \"strtod_l\"'; exit 1")
    Path("deploytool.toml").write_text('[devices.all]\nbenchmark_binary = "broken/binary"\n')
    done = cli("bench", MODELS / "swish_se_int8.tflite", "--device", phone.address, "--runs", 6, "--json")
    check_bench(done, "android")
    assert "cannot start benchmark_model" in done.stderr


def test_compare_on_an_iphone(iphone, ios_app):
    iphone(command=ios_app)
    small, large = MODELS / "two_io_float.tflite", MODELS / "swish_se_float.tflite"
    done = cli("compare", small, large, "--device", UDID, "--json")
    assert done.returncode in (1, 4), done.stderr  # on a busy computer, even this may be inconclusive
    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert comparison["pairs"] > 1
    assert comparison["change_percent"] > 0
