"""Folders named by what they were made from. One appears whole or not at all, so runs may overlap or be killed."""

import contextlib
import functools
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import cache_dir, sha256

DEFAULT_GB = 5.0
IN_USE_SECONDS = 3600  # another run may still be measuring what it was given this long ago
_SIZES = "sizes.json"


@functools.cache
def versions() -> dict[str, str]:
    found = {}
    for package in ("deploytool", "tensorflow", "keras", "tf-keras", "ai-edge-litert", "numpy", "pillow"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


@functools.cache
def _own_code() -> str:
    """An install from git changes without its version changing."""
    package = Path(__file__).parents[1]
    files = sorted(file for part in ("conversion", "graph") for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=str)).hexdigest()


def content_hash(path: Path) -> str:
    if not path.is_dir():
        return sha256(path)
    return digest(
        sorted((file.relative_to(path).as_posix(), sha256(file)) for file in path.rglob("*") if file.is_file())
    )


class Entry:
    def __init__(self, kind: str, *parts: Any) -> None:
        self.folder = cache_dir("models") / f"{kind}-{digest([versions(), _own_code(), parts])[:32]}"

    def ready(self) -> bool:
        """Whether it is there, with none of its files lost or cut short since. Marks it as used."""
        if not self.folder.is_dir():
            return False
        try:
            sizes = msgspec.json.decode((self.folder / _SIZES).read_bytes())
            os.utime(self.folder)
            if all((self.folder / name).stat().st_size == size for name, size in sizes.items()):
                return True
        except OSError, msgspec.DecodeError:
            pass
        self.discard()
        return False

    def discard(self) -> None:
        _remove(self.folder)

    def publish(self, draft: Path) -> None:
        (draft / _SIZES).write_bytes(msgspec.json.encode({file.name: file.stat().st_size for file in draft.iterdir()}))
        try:
            draft.rename(self.folder)
        except OSError:
            if not self.folder.is_dir():  # else another run made the same thing first
                raise


@contextlib.contextmanager
def draft() -> Iterator[Path]:
    """An empty folder to fill and publish. If that does not happen, it is removed."""
    folder = cache_dir("models") / f"draft-{uuid.uuid4().hex}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def keep(kind: str, folder: Path) -> Path:
    """Publish a draft under the hash of its content."""
    entry = Entry(kind, content_hash(folder))
    if not entry.ready():
        entry.publish(folder)
    return entry.folder


def new_log() -> Path:
    return cache_dir("models") / f"log-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}.txt"


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path.rename(path.with_name(f"draft-{uuid.uuid4().hex}")))
        else:
            path.unlink()


def limit_bytes() -> float:
    setting = os.environ.get("DEPLOYTOOL_CACHE_GB") or DEFAULT_GB
    try:
        return float(setting) * 1e9
    except ValueError:
        raise InputError(f"DEPLOYTOOL_CACHE_GB is {setting!r}. Set it to a number, such as 5.") from None


def trim() -> None:
    """Remove what killed runs left behind, and the least recently used entries past the size limit."""
    entries = []
    for path in cache_dir("models").iterdir():
        with contextlib.suppress(OSError):
            files = list(path.iterdir()) if path.is_dir() else [path]
            entries.append((path.stat().st_mtime, sum(file.stat().st_size for file in files), path))
    room = limit_bytes()
    for used, size, path in sorted(entries, reverse=True):
        age = time.time() - used
        room -= size
        if age > IN_USE_SECONDS and (room < 0 or (path.name.startswith("draft-") and age > 24 * IN_USE_SECONDS)):
            _remove(path)
            room += size
