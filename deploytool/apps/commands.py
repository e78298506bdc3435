"""The functions behind `deploytool app`."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from deploytool.apps import android, android_runtimes, ios
from deploytool.apps.model import check_model
from deploytool.config import load_config
from deploytool.errors import DeployError, DeviceError, InputError
from deploytool.hardware.android import AndroidDevice
from deploytool.hardware.device import Device
from deploytool.hardware.discovery import find_devices
from deploytool.hardware.ios import IPhone
from deploytool.outputs import PathLike, output_dir
from deploytool.progress import say
from deploytool.results.format import DeviceInfo
from deploytool.selection.builtin import SHIPPED_MODEL

_KINDS = {".apk": "android", ".app": "ios", ".ipa": "ios"}


def build(
    platform: str,
    *,
    out: PathLike | None = None,
    model: PathLike | None = None,
    runtime: str | None = None,
    team: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Build the app for "android" or "ios" with a selection network inside.

    Returns the signed APK, the .app, or where there is no Xcode the folder of the Xcode project.
    """
    if platform.lower() == "android":
        chosen = android_runtimes.runtime(runtime or "tflite")
        bundled = _checked(model, chosen.release)
        folder = output_dir(out, "app", protect=("deploytool.apk",), overwrite=overwrite)
        return android.build_apk(bundled, chosen, folder / "deploytool.apk")
    if platform.lower() != "ios":
        raise InputError(f"There is no app for {platform!r}. Choose android or ios.")
    if runtime:
        raise InputError("--runtime applies to Android only.")
    bundled, team = _checked(model, ios.release()), _team(team)
    folder = output_dir(out, "app", protect=("ios_app",), overwrite=overwrite)
    project = ios.write(bundled, team, folder / "ios_app")
    if ios.can_build():
        return ios.build_app(project, team)
    say("Only a Mac with Xcode can build this project. There, run `pod install` in it and open Deploytool.xcworkspace.")
    return project


def install(
    *,
    devices: Sequence[str] = (),
    app: PathLike | None = None,
    model: PathLike | None = None,
    team: str | None = None,
    config: PathLike | None = None,
) -> list[DeviceInfo]:
    """Install the app on the named phones, or on all. One phone's refusal does not stop the others.

    Without `app`, each phone gets a build that suits it. With it, only phones of its platform are chosen.
    """
    package = None if app is None else Path(app).expanduser().absolute()
    if package and model:
        raise InputError("--model goes into a new build, so it cannot be used with --app.")
    if package and (package.suffix not in _KINDS or not package.exists()):
        raise InputError(f"--app {app} is not an existing .apk, .app or .ipa.")
    names = [devices] if isinstance(devices, str) else list(devices)
    names = names or [os.environ.get("ANDROID_SERIAL") or "all"]
    with ExitStack() as stack:
        phones = [stack.enter_context(closing(device)) for device in find_devices(names, load_config(config))]
        if package and names == ["all"]:
            phones = [phone for phone in phones if phone.info.kind == _KINDS[package.suffix]] or phones
        with ThreadPoolExecutor(8) as pool:
            attempts = [pool.submit(install_on, phone, app=package, model=model, team=team) for phone in phones]
    if failures := [error for attempt in attempts if (error := attempt.exception())]:
        if len(failures) == 1 or not all(isinstance(failure, DeployError) for failure in failures):
            raise failures[0]
        raise type(failures[0])("\n".join(dict.fromkeys(map(str, failures))))
    return [phone.info for phone in phones]


def install_on(
    phone: Device, *, app: Path | None = None, model: PathLike | None = None, team: str | None = None
) -> None:
    """Install on one open device, building the app first unless `app` is given."""
    label = f"{phone.info.name} ({phone.info.id})"
    if app and _KINDS[app.suffix] != phone.info.kind:
        raise InputError(f"{app.name} is not an app for {label}.")
    with TemporaryDirectory() as folder:
        if isinstance(phone, AndroidDevice):
            if not app:
                chosen = android.runtime_for(phone)
                app = android.build_apk(_checked(model, chosen.release), chosen, Path(folder, "deploytool.apk"))
            android.install_apk(phone, app)
        elif isinstance(phone, IPhone):
            app = app or _signed_app(phone, model, _team(team), Path(folder))
            with phone.lock():
                phone.tool.install(phone.info.id, app)
        else:
            raise InputError("The app runs on phones only. Name one with --device.")
    say(f"Installed the deploytool app on {label}.")


def _signed_app(phone: IPhone, model: PathLike | None, team: str | None, folder: Path) -> Path:
    if not ios.can_build():
        raise DeviceError(
            f"The app for {phone.info.name} must be built on a Mac, with `deploytool app build ios --team ID`. "
            "Copy it here, and run `deploytool app install --app Deploytool.app`."
        )
    if not team:
        raise InputError(
            "An iPhone runs only signed apps. Run `deploytool app install --team ID` with your Apple team."
        )
    return ios.build_app(ios.write(_checked(model, ios.release()), team, folder / "ios_app"), team, phone.info.id)


def _team(team: str | None) -> str | None:
    return (team or os.environ.get("DEPLOYTOOL_APPLE_TEAM", "")).strip() or None


def _checked(model: PathLike | None, release: str) -> Path:
    path = SHIPPED_MODEL if model is None else Path(model).expanduser()
    check_model(path, release)
    return path
