"""Locks that all processes and users of this computer share. The operating system releases them on a crash."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deploytool.errors import DeviceError
from deploytool.progress import say

WAIT_S = 3600


def _folder() -> Path:
    # Not the temporary folder: each user has their own on macOS and Windows, and each job on many CI runners.
    shared = os.environ.get("PROGRAMDATA", "C:/ProgramData") if sys.platform == "win32" else "/tmp"
    folder = Path(os.environ.get("DEPLOYTOOL_LOCKS") or Path(shared, "deploytool-locks"))
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)  # not sticky, as Linux may refuse to open another user's file in a sticky folder
    return folder


def say_waiting(device_id: str) -> None:
    say(f"Waiting for {device_id}: another deploytool is using it.")


def still_busy(device_id: str) -> DeviceError:
    return DeviceError(f"Another deploytool has used {device_id} for {WAIT_S // 60} minutes. Stop it, or run later.")


@contextmanager
def device_lock(device_id: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        name = hashlib.sha256(device_id.encode()).hexdigest()[:32]
        lock = FileLock(_folder() / f"{name}.lock", mode=0o666, thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say_waiting(device_id)
            lock.acquire(timeout=WAIT_S)
    except Timeout:
        raise still_busy(device_id) from None
    except OSError as error:
        raise DeviceError(
            f"Cannot lock {device_id}: {error}. Set DEPLOYTOOL_LOCKS to a folder that all its users can write."
        ) from error
    try:
        yield
    finally:
        lock.release()
