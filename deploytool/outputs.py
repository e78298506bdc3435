"""Files: the cache, new output folders, and writes that a kill cannot leave half done."""

import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import platformdirs

from deploytool.errors import InputError

PathLike = str | os.PathLike[str]


def cache_dir(part: str) -> Path:
    folder = Path(os.environ.get("DEPLOYTOOL_CACHE") or platformdirs.user_cache_dir("deploytool")).absolute() / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def output_dir(out: PathLike | None, command: str, *, protect: tuple[str, ...] = (), overwrite: bool = False) -> Path:
    """Create the folder that the user named, or a new one. Refuse one that holds a file named in `protect`."""
    if out is None:
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{command}"
        for attempt in itertools.count(1):
            folder = Path("deploytool-results", stem if attempt == 1 else f"{stem}-{attempt}")
            folder.parent.mkdir(exist_ok=True)
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            return folder
    assert out is not None
    folder = Path(out).expanduser()
    for name in protect:
        if not overwrite and (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Choose another --out, or pass --overwrite.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {folder} as the output folder: {error.strerror}.") from error
    return folder


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Refuse a folder that another run is writing to."""
    from filelock import FileLock, Timeout

    lock = FileLock(cache_dir("claims") / hashlib.sha256(bytes(folder.resolve())).hexdigest(), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another deploytool is writing to {folder}. Choose another --out.") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def read_text(path: Path) -> str:
    """A user's file in UTF-8 or, as Notepad and PowerShell save it, UTF-16, with any line ends."""
    try:
        with path.open("rb") as file:
            return path.read_text(encoding=json.detect_encoding(file.read(4)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text. Save it again as UTF-8.") from error


def write_atomic(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
