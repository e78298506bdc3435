"""One stand-in phone."""

import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from tests.phone.sandbox import without_vsock
from tests.support import ROOT

TOOLS = Path(os.environ.get("DEPLOYTOOL_CI_TOOLS") or Path.home() / ".cache/deploytool-ci", "android")
PROGRAMS = TOOLS / "usr/lib/android-sdk/platform-tools"
LIBRARIES = TOOLS / f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}/android"
ABI = {"aarch64": "arm64-v8a"}.get(platform.machine(), platform.machine())
# What Android 5's toolbox has, of the tools that a script might reach for.
TOOLBOX = ("cat", "chmod", "cp", "df", "grep", "id", "kill", "ln", "ls", "mkdir", "mv", "ps", "rm", "sleep", "touch")


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Phone:
    """`folder` is its /system, which a test may edit at any time. /data and /sdcard are in memory."""

    def __init__(self, folder, port, model="SM-G920F", *, android=7, storage_mb=1024, properties=None, binds=()):
        self.system, self.port, self.address = folder, port, f"127.0.0.1:{port}"
        self.serial = f"SN{uuid.uuid4().hex[:10].upper()}"
        self._properties = {}
        self._install_system(android)
        self.set_properties(
            {
                "ro.serialno": self.serial,
                "ro.product.model": model,
                "ro.product.manufacturer": "samsung",
                "ro.product.cpu.abilist": ABI,
                "ro.build.version.release": f"{android}.0",
                "ro.build.version.sdk": {5: 21, 7: 24}.get(android, android + 19),
                **(properties or {}),
            }
        )
        self.set_dump("battery", "Current Battery Service state:\n  level: 80\n  scale: 100\n  temperature: 305\n")
        self.behave()
        (folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        visible = ["/usr", sys.prefix, sys.base_prefix, ROOT, TOOLS, *binds]
        with without_vsock() as seccomp:
            self._sandbox = subprocess.Popen(
                [
                    *("env", "--default-signal"),  # under nohup, a hang-up would not end the phone's commands
                    *("bwrap", "--unshare-user", "--unshare-pid", "--uid", "2000", "--gid", "2000", "--as-pid-1"),
                    *("--seccomp", str(seccomp), "--cap-drop", "ALL", "--new-session", "--clearenv", "--chdir", "/"),
                    *(str(word) for path in visible for word in ("--ro-bind", path, path)),
                    *("--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64", "--dev", "/dev"),
                    *("--ro-bind", folder, "/system", "--symlink", "system/bin", "/bin"),
                    *("--symlink", "system/etc", "/etc", "--ro-bind", folder / "sys", "/sys", "--proc", "/proc"),
                    *("--ro-bind", folder / "boot_id", "/proc/sys/kernel/random/boot_id"),
                    *("--size", str(storage_mb * 2**20), "--tmpfs", "/data", "--dir", "/data/local/tmp"),
                    *("--tmpfs", "/sdcard", "--remount-ro", "/", "--setenv", "PATH", "/system/bin"),
                    # The first process starts an adbd for each line of input, and ends with the test's process.
                    *("/usr/bin/mksh", "-c", "while read _; do /system/bin/adbd </dev/null & done"),
                ],
                pass_fds=[seccomp],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
        self.start()

    def _install_system(self, android):
        for part in ("bin", "etc", "dumps", "sys"):
            (self.system / part).mkdir(parents=True)
        toybox = shutil.which("toybox")
        for tool in TOOLBOX if android == 5 else subprocess.check_output([toybox], text=True).split():
            (self.system / "bin" / tool).symlink_to(toybox)
        if android == 5:
            self.install("md5", f'exec {toybox} md5sum "$@"')
            self.install("sh", '/usr/bin/stty opost onlcr 2>/dev/null; exec /usr/bin/mksh "$@"')  # lines end in CR LF
        else:
            (self.system / "bin/sh").symlink_to("/usr/bin/mksh")
        self.install("adbd", f"ADB_MDNS=0 ADBD_PORT={self.port} LD_LIBRARY_PATH={LIBRARIES} exec {PROGRAMS}/adbd")
        self.install("getprop", "exec cat /system/properties")
        self.install("dumpsys", 'cat "/system/dumps/$1" 2>/dev/null || echo "Can\'t find service: $1"')
        (self.system / "etc/passwd").write_text("shell:x:2000:2000:shell:/:/system/bin/sh\n")

    def install(self, name, script):
        """Add a program to /system/bin: a mksh script, unless it has a #! line of its own."""
        path = self.system / "bin" / name
        path.unlink(missing_ok=True)
        path.write_text(script if script.startswith("#!") else f"#!/usr/bin/mksh\n{script}\n")
        path.chmod(0o755)

    def _replace(self, name, text):
        (self.system / "new").write_text(text)
        (self.system / "new").replace(self.system / name)

    def set_properties(self, properties):
        self._properties |= properties
        self._replace("properties", "".join(f"[{key}]: [{value}]\n" for key, value in self._properties.items()))

    def set_dump(self, service, text):
        self._replace(f"dumps/{service}", text)

    def behave(self, **behaviour):
        """How the stand-in benchmark_model acts on this phone: see tests.phone.benchmark_model."""
        self._replace("behaviour.json", json.dumps(behaviour))

    def _first_process(self):
        return wait_for(lambda: psutil.Process(self._sandbox.pid).children())[0]

    def processes(self):
        return self._first_process().children(recursive=True)

    def programs(self):
        names = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                names += [Path(word).name for word in process.cmdline()[:1]]
        return names

    def path(self, remote):
        """Where a test sees one of the phone's files."""
        return Path(f"/proc/{self._first_process().pid}/root{remote}")

    def start(self):
        self._sandbox.stdin.write(b"\n")
        wait_for(lambda: listening(self.port) or self._sandbox.poll() is not None)
        assert self._sandbox.poll() is None, "the sandbox did not start"

    def _signal_all(self, action):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                action(process)

    def kill(self):
        """As when the battery is pulled. start() brings it back, with its files."""
        self.freeze()
        self._signal_all(psutil.Process.kill)
        wait_for(lambda: not listening(self.port))

    def freeze(self):
        self._signal_all(psutil.Process.suspend)

    def thaw(self):
        self._signal_all(psutil.Process.resume)

    def close(self):
        self._sandbox.stdin.close()
        self._sandbox.wait()
