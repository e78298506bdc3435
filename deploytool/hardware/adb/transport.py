"""What a phone's connection offers, and how long it may stay silent."""

import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Protocol

from deploytool.errors import DeviceError, InputError

DEFAULT_SILENCE_S = 20.0


class Refused(DeviceError):
    """The phone answered, and said no: a missing file, a full disk."""


class Unreachable(ConnectionError):
    """`state` is a key of android_scan.REMEDIES."""

    def __init__(self, state: str) -> None:
        super().__init__(state)
        self.state = state


class Transport(Protocol):
    """Methods raise OSError when the phone is lost or silent for `silence_s()`, and Refused when it declines."""

    address: str

    def stream(self, command: str) -> Generator[bytes]:
        """Run a shell command and yield its output. Other calls may be made while the stream is open."""

    def push(self, local: Path, remote: str, mode: int) -> None: ...

    def pull(self, remote: str, local: Path) -> None: ...

    def reconnect(self) -> None:
        """Make one attempt to find the phone again."""

    def close(self) -> None:
        """Hang up. The next call connects again."""


def silence_s() -> float:
    text = os.environ.get("DEPLOYTOOL_ADB_TIMEOUT") or str(DEFAULT_SILENCE_S)
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text.strip()) or float(text) < 2:
        raise InputError(f"DEPLOYTOOL_ADB_TIMEOUT is {text!r}. Give a number of seconds, 2 or more.")
    return float(text)


def split_address(text: str) -> tuple[str, int] | None:
    """HOST:PORT or [IPv6]:PORT; None for anything else."""
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63})):(\d{1,5})", text, re.ASCII)
    return (found[1] or found[2], int(found[3])) if found and 0 < int(found[3]) < 65536 else None
