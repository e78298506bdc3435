"""Programs that run with a private home folder and no network, and end with the `with` block."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

USERS_SESSION = ("XDG_", "DBUS_", "WAYLAND_", "GTK", "GDK_", "QT_", "XAUTHORITY", "SESSION_MANAGER", "LC_", "LANG")


@cache
def without_network() -> list[str]:
    """The prefix that cuts a command off the network. Empty where namespaces are forbidden, as in many containers."""
    prefix = ["unshare", "--net", *(["--map-current-user"] if os.getuid() else [])]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else []


class Sandbox:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.processes: dict[subprocess.Popen[bytes], signal.Signals] = {}  # and what ends each
        hidden = (*USERS_SESSION, "DISPLAY")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.environment |= {name: str(home) for name in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR")}
        self.environment |= {"DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": "1", "LANG": "C.UTF-8"}
        self.environment |= {"GTK_OVERLAY_SCROLLING": "0", "GSETTINGS_BACKEND": "keyfile"}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process, ending in reversed(self.processes.items()):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, ending)
            process.wait()

    def spawn(self, command: Sequence[str], ending: signal.Signals, **streams: Any) -> subprocess.Popen[bytes]:
        with (self.home / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **streams}
            process = subprocess.Popen(command, env=self.environment, cwd=self.home, start_new_session=True, **streams)
        self.processes[process] = ending
        return process

    def start(self, command: Sequence[str], **streams: Any) -> subprocess.Popen[bytes]:
        return self.spawn([*without_network(), *command], signal.SIGKILL, **streams)

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")[-400:].strip()
