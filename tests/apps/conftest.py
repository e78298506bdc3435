import os
import platform
import shutil
import sys

import pytest
from filelock import FileLock

from deploytool.apps import android_plain
from deploytool.hardware.ios import list_iphones
from tests.apps import builds
from tests.apps.phones import IPhoneTool
from tests.phone.lab import lab  # noqa: F401
from tests.support import require


@pytest.fixture(autouse=True)
def no_personal_settings(monkeypatch):
    for name in ("ANDROID_HOME", "DEPLOYTOOL_APPLE_TEAM"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def iphone(tmp_path, monkeypatch):
    """Attach an iPhone, and return its stand-in program and the device."""

    def attach(program="xcrun", **state):
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        return IPhoneTool(tmp_path, program, **state), list_iphones()[0]

    return attach


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Run a build once, however many workers need it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def built(build, *arguments):
        folder = base / f"app-{build.__name__}"
        with FileLock(f"{folder}.lock"):
            if not (folder / "complete").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder, *arguments)
                (folder / "complete").touch()
        return folder

    return built


@pytest.fixture(scope="session")
def native(once):
    require(sys.platform == "linux" and platform.machine() == "x86_64", "Linux on x86_64")
    require(all(map(shutil.which, ("gcc", "mvn", "readelf"))), "gcc, binutils and Maven")
    return once(builds.native)


@pytest.fixture(scope="session")
def android_app(once):
    require(android_plain.available(), android_plain.PACKAGES)
    return once(builds.android)


@pytest.fixture(scope="session")
def ios_app(once, native):
    """The command that runs the iOS app's logic here."""
    require(shutil.which("swiftc"), "Swift (.ci/setup/apps.sh)")
    return [*builds.swift_root(), "env", f"LD_LIBRARY_PATH={native}", str(once(builds.ios, native) / "app")]
