"""A private X display with its own home folder, and the programs that run on it."""

import os
import shlex
import signal
import struct
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, Self

import numpy as np

from deploytool.errors import DeviceError

POLL_SECONDS = 0.06
USERS_SESSION = ("XDG_", "DBUS_", "WAYLAND_", "GTK", "GDK_", "QT_", "XAUTHORITY", "SESSION_MANAGER", "LC_", "LANG")


@cache
def without_network() -> list[str]:
    """The prefix that cuts a command off the network. Empty where namespaces are forbidden, as in many containers."""
    prefix = ["unshare", "--net", *(["--map-current-user"] if os.getuid() else [])]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else []


class Display:
    def __init__(self, home: Path, width: int, height: int, stop: Event) -> None:
        self.home, self.width, self.height, self.stop = home, width, height, stop
        self.processes: list[subprocess.Popen[bytes]] = []
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(USERS_SESSION)}
        self.environment |= {name: str(home) for name in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR")}
        self.environment |= {"DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": "1", "LANG": "C.UTF-8"}
        self.environment |= {"GTK_OVERLAY_SCROLLING": "0", "GSETTINGS_BACKEND": "keyfile"}

    def __enter__(self) -> Self:
        # If we are killed, so is the server, and its clients end with it.
        screen = f"-displayfd 1 -nolisten tcp -nocursor -noreset -screen 0 {self.width}x{self.height}x24"
        command = ["setpriv", "--pdeathsig", "TERM", "Xvfb", *screen.split(), "-fbdir", str(self.home)]
        server = self._spawn(command, stdout=subprocess.PIPE)
        assert server.stdout
        with server.stdout:
            number = server.stdout.readline().decode().strip()
        if not number:
            self.__exit__()
            raise DeviceError(f"Xvfb did not start: {self.log()}")
        self.environment["DISPLAY"] = f":{number}"
        dump = np.memmap(self.home / "Xvfb_screen0", mode="r")  # XWD: a header, a palette, then BGRX pixels
        header = struct.unpack_from(">25I", dump.data)
        self.pixels = np.frombuffer(dump.data, "<u4", self.width * self.height, header[0] + 12 * header[19])
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            with suppress(ProcessLookupError):  # the server must remove its socket, so it is asked
                os.killpg(process.pid, signal.SIGTERM if process is self.processes[0] else signal.SIGKILL)
            process.wait()

    def _spawn(self, command: Sequence[str], stdout: int | None = None) -> subprocess.Popen[bytes]:
        with (self.home / "log").open("ab") as log:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": stdout or log, "stderr": log}
            process = subprocess.Popen(command, env=self.environment, cwd=self.home, start_new_session=True, **streams)
        self.processes.append(process)
        return process

    def start(self, command: Sequence[str]) -> subprocess.Popen[bytes]:
        return self._spawn([*without_network(), *command])

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")[-400:].strip()

    def xdotool(self, commands: str) -> bool:
        done = subprocess.run(["xdotool", *shlex.split(commands)], env=self.environment, capture_output=True)
        return done.returncode == 0

    def wait_for(self, condition: Callable[[], bool], seconds: float, interval: float = POLL_SECONDS) -> bool:
        """Counts polls, not clock time, so that a machine that was suspended does not time out."""
        for _ in range(round(seconds / interval)):
            if self.stop.is_set():
                raise InterruptedError
            if condition():
                return True
            time.sleep(interval)
        return False

    def shoot(self, calm: int = 3) -> np.ndarray:
        """The frame, as 0xRRGGBB per pixel, once it has stood still for `calm` polls."""
        frame, still = self.pixels.copy(), -1

        def settled() -> bool:
            nonlocal frame, still
            if np.array_equal(frame, self.pixels):
                still += 1
            else:
                frame, still = self.pixels.copy(), 0
            return still >= calm

        self.wait_for(settled, 3 + calm)
        return (frame & 0xFFFFFF).reshape(self.height, self.width)

    def differs(self, frame: np.ndarray, box: tuple[slice, slice]) -> int:
        """How many pixels in the box differ from the frame now."""
        return int(np.count_nonzero(self.pixels.reshape(frame.shape)[box] & 0xFFFFFF != frame[box]))
