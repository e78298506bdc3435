"""A private X display with its own home folder, and the programs that run on it."""

import shlex
import signal
import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Self

import numpy as np

from deploytool.errors import DeviceError
from deploytool.selection.capturing.sandbox import Sandbox

POLL_SECONDS = 0.06


class Display(Sandbox):
    def __init__(self, home: Path, width: int, height: int, stop: Event) -> None:
        super().__init__(home)
        self.width, self.height, self.stop = width, height, stop

    def __enter__(self) -> Self:
        # If we are killed, so is the server, and its clients end with it.
        screen = f"-displayfd 1 -nolisten tcp -nocursor -noreset -screen 0 {self.width}x{self.height}x24"
        command = ["setpriv", "--pdeathsig", "TERM", "Xvfb", *screen.split(), "-fbdir", str(self.home)]
        server = self.spawn(command, signal.SIGTERM, stdout=subprocess.PIPE)  # asked, so that it removes its socket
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
