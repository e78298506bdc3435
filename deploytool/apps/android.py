"""Build the Android app, and install it."""

import hashlib
import os
import re
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from deploytool.apps import android_plain
from deploytool.apps.android_runtimes import Runtime, runtime
from deploytool.apps.project import run, write_project
from deploytool.errors import DeviceError, InputError
from deploytool.hardware.android import WORK, AndroidDevice
from deploytool.outputs import cache_dir, sha256, write_atomic
from deploytool.progress import say
from deploytool.runners.app_job import APP_ID

_SDK_REMEDY = "Install Android Studio and Gradle, and set ANDROID_HOME to the SDK's folder"


def _has_sdk() -> bool:
    home = os.environ.get("ANDROID_HOME")
    return bool(home and Path(home, "licenses").is_dir() and shutil.which("gradle"))


def build_apk(model: Path, chosen: Runtime, target: Path) -> Path:
    """The last APK of each runtime is kept, so that fifty phones cost one build."""
    with TemporaryDirectory() as folder, FileLock(cache_dir("apps") / f"{chosen.name}.lock"):
        project = write_project("android_app", Path(folder, "android_app"), "app/src/main/assets", model)
        files = [(str(file.relative_to(project)), sha256(file)) for file in project.rglob("*") if file.is_file()]
        digest = hashlib.sha256(repr((sorted(files), _has_sdk(), version("deploytool"))).encode()).hexdigest()
        kept = cache_dir("apps") / f"{chosen.name}-{digest[:32]}.apk"
        if not kept.exists():
            built = _build(project, chosen)
            for stale in kept.parent.glob(f"{chosen.name}-*.apk"):
                stale.unlink()
            write_atomic(kept, built.read_bytes())
        write_atomic(target, kept.read_bytes())
    return target


def _build(project: Path, chosen: Runtime) -> Path:
    if _has_sdk():
        say(f"Building the Android app on {chosen.name}, with Gradle.")
        run("gradle", "--no-daemon", "--console=plain", f":app:assemble{chosen.name.title()}Release", cwd=project)
        return project / f"app/build/outputs/apk/{chosen.name}/release/app-{chosen.name}-release.apk"
    if chosen.name != "tflite":
        raise InputError(f"Only Gradle can fetch the {chosen.name} runtime. {_SDK_REMEDY}; or use --runtime tflite.")
    if not android_plain.available():
        raise InputError(
            f"No Android build tools were found. {_SDK_REMEDY}; "
            f"or, on Debian and Ubuntu, run `apt-get install {android_plain.PACKAGES}`."
        )
    say(f"Building the Android app on {chosen.name}, without Google's SDK.")
    return android_plain.build(project, chosen)


def runtime_for(phone: AndroidDevice) -> Runtime:
    """LiteRT where the phone can load it and this computer can build it. TFLite needs 4 KB memory pages."""
    level, newer, older = phone.info.api_level, runtime("litert"), runtime("tflite")
    if level is not None and level < older.min_sdk:
        raise DeviceError(f"{phone} has Android API level {level}, and the app needs {older.min_sdk} or more.")
    if _has_sdk() and (level or 0) >= newer.min_sdk:
        return newer
    if phone.shell("getconf PAGE_SIZE").output.strip() == "16384":
        raise DeviceError(f"{phone} has 16 KB memory pages, which need the app built on LiteRT. {_SDK_REMEDY}.")
    return older


def install_apk(phone: AndroidDevice, apk: Path) -> None:
    """Old versions of `pm` exit 0 after a failure, so its words decide."""
    remote = f"{WORK}/app.apk"
    with phone.lock():
        phone.push(apk, remote)
        said = phone.shell(f"pm install -r {remote}", 600).output
        if re.search("UPDATE_INCOMPATIBLE|INCONSISTENT_CERTIFICATES|VERSION_DOWNGRADE", said):
            say(f"{phone} has the app from another computer's build. It holds no data, so it is replaced.")
            said = phone.shell(f"pm uninstall {APP_ID} >/dev/null; pm install {remote}", 600).output
    if not re.search("^Success", said, re.MULTILINE):
        raise DeviceError(
            f"{phone} refused the app: {said.strip()[-500:]}\n"
            "Some phones need 'Install via USB' turned on in Developer options, or a tap on a prompt."
        )
