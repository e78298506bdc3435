"""Write the iOS project and, on a Mac, build it."""

import re
import shutil
import sys
from pathlib import Path

from deploytool.apps.project import run, sources, write_project
from deploytool.errors import InputError
from deploytool.progress import say


def release() -> str:
    """The TensorFlow release of the runtime in the Podfile."""
    return str(re.findall(r"'TensorFlowLiteC', '(\d+\.\d+)", (sources("ios_app") / "Podfile").read_text("utf-8"))[0])


def can_build() -> bool:
    return sys.platform == "darwin" and bool(shutil.which("xcodebuild"))


def write(model: Path, team: str | None, target: Path) -> Path:
    if team and not re.fullmatch("[A-Z0-9]{10}", team):
        raise InputError(f"--team {team!r} is not a team id, which has ten capitals and digits, as in A1B2C3D4E5.")
    write_project("ios_app", target, "App", model)
    if team:
        with (target / "Settings.xcconfig").open("a", encoding="utf-8") as settings:
            settings.write(f"\nDEVELOPMENT_TEAM = {team}\n")
    return target


def build_app(project: Path, team: str | None, udid: str | None = None) -> Path:
    """With a `udid`, Xcode adds that phone to the team's provisioning profile."""
    if not shutil.which("pod"):
        raise InputError("The iOS build needs CocoaPods. Run `brew install cocoapods`.")
    say("Building the iOS app with Xcode." if team else "Building the iOS app unsigned. To install it, pass --team.")
    run("pod", "install", cwd=project)
    signing = ["-allowProvisioningUpdates"] if team else ["CODE_SIGNING_ALLOWED=NO"]
    if udid:
        signing.append("-allowProvisioningDeviceRegistration")
    run(
        *("xcodebuild", "-quiet", "-workspace", "Deploytool.xcworkspace", "-scheme", "Deploytool"),
        *("-configuration", "Release", "-destination", f"id={udid}" if udid else "generic/platform=iOS"),
        *("-derivedDataPath", "build", *signing, "build"),
        cwd=project,
    )
    return project / "build/Build/Products/Release-iphoneos/Deploytool.app"
