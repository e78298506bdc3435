"""A private network with stand-in phones and, on request, a real adb server."""

import compileall
import itertools
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from deploytool.config import Config
from deploytool.hardware.discovery import find_devices
from tests.phone.phone import LIBRARIES, PROGRAMS, Phone, listening, wait_for
from tests.phone.sandbox import network_id, private_network
from tests.support import ROOT, require

MODELS = Path(__file__).with_name("models")
SERVER_PORT = 5037
ADB_VARIABLES = ("ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT", "ADB_VENDOR_KEYS")


class Lab:
    def __init__(self, folder, patch, stack):
        self.folder, self.patch, self._stack = folder, patch, stack
        self._network, self._ports = network_id(), itertools.count(6001)
        for source in (
            "tests/phone/benchmark_model.py",
            "tests/phone/profile_output.py",
            "deploytool/runners/host_worker.py",
        ):
            compileall.compile_file(ROOT / source, quiet=2)  # a phone cannot write to the checkout
        self.binary = self._script(
            "benchmark_model",
            f"#!{sys.executable} -IS\nimport sys\nsys.path.append({str(ROOT / 'tests/phone')!r})\n"
            f"import benchmark_model\nbenchmark_model.main({sysconfig.get_path('platlib')!r})\n",
        )
        apart = f"HOME={folder} TMPDIR={folder} ADB_MDNS=0 ADB_EMU=0 ADB_USB=0 LD_LIBRARY_PATH={LIBRARIES}"
        self.adb = self._script("adb", f'#!/bin/sh\n{apart} exec {PROGRAMS}/adb "$@"\n')
        patch.setenv("PATH", f"{self.adb.parent}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("DEPLOYTOOL_ADB_SERVER", "none")
        patch.setenv("ANDROID_USER_HOME", str(folder / ".android"))
        for name in ADB_VARIABLES:
            patch.delenv(name, raising=False)
        stack.callback(self.kill_server)

    def _script(self, name, text):
        path = self.folder / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def _check_inside(self):
        assert network_id() == self._network, "this thread is outside the lab's private network"

    def port(self):
        return next(self._ports)

    def phone(self, *args, **options):
        """Takes Phone's arguments after the first two."""
        self._check_inside()
        port = self.port()
        phone = Phone(self.folder / f"phone-{port}", port, *args, **options)
        self._stack.callback(phone.close)
        return phone

    def run_adb(self, *args):
        self._check_inside()
        return subprocess.run([self.adb, *args], capture_output=True, text=True, timeout=150, check=True).stdout

    def server(self, *phones, port=SERVER_PORT):
        """Start an adb server, attach these (anything with an address) to it, and point deploytool at it."""
        for phone in phones:
            self.run_adb("-P", str(port), "connect", phone.address)
        wait_for(lambda: self.run_adb("-P", str(port), "devices").count("\tdevice") >= len(phones))
        self.patch.setenv("DEPLOYTOOL_ADB_SERVER", f"127.0.0.1:{port}")

    def kill_server(self):
        """Any adb server in this lab's network, whether the test or deploytool started it."""
        for process in psutil.process_iter(["name"]):
            with suppress(OSError, psutil.Error):
                if process.info["name"] == "adb" and Path(f"/proc/{process.pid}/ns/net").stat().st_ino == self._network:
                    process.kill()
        wait_for(lambda: not listening(SERVER_PORT))


def missing():
    if sys.platform != "linux":
        return "Linux"
    if not (PROGRAMS / "adbd").exists() or not all(map(shutil.which, ("bwrap", "ip", "mksh", "toybox"))):
        return "what .ci/setup/android.apt and android.sh install"
    return None if os.geteuid() == 0 else "root, or to run under `unshare -Urn`"


@contextmanager
def open_lab(folder):
    with private_network(), pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        yield Lab(folder, patch, stack)


@pytest.fixture
def lab(tmp_path):
    require(not missing(), missing())
    with open_lab(tmp_path / "lab") as opened:
        yield opened


@pytest.fixture(params=["server", "direct"])
def reach(request, lab):
    """A function from a phone to its AndroidDevice, once through each ADB library."""
    with ExitStack() as stack:

        def connect(phone):
            if request.param == "server":
                lab.server(phone)
            (device,) = find_devices([phone.address], Config())
            return stack.enter_context(closing(device))

        yield connect
