"""The benchmark_model file on this computer: download it once, pin it by hash, and check that it fits a phone."""

import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from deploytool.config import Config
from deploytool.errors import DeviceError, InputError
from deploytool.outputs import cache_dir, sha256, write_atomic
from deploytool.progress import bar
from deploytool.runners.benchmark_model.failures import CHOOSE_BINARY, BinaryUnusable

GOOGLE = "https://storage.googleapis.com/tensorflow-nightly-public/prod/tensorflow/release/lite/tools/nightly/latest"
BUILDS = {"arm64-v8a": "aarch64", "armeabi-v7a": "arm", "x86_64": "x86_64", "x86": "x86"}  # Google has the first two
_ELF_MACHINES = {183: "arm64-v8a", 40: "armeabi-v7a", 62: "x86_64", 3: "x86", 243: "riscv64"}
_LARGEST_BYTES = 512 * 2**20
_SILENCE_S, _DEADLINE_S = 30, 900


def _built_for(head: bytes) -> str | None:
    """An ABI, "any" for a script, or None for what Android cannot run."""
    if head.startswith(b"\x7fELF") and len(head) >= 20:
        return _ELF_MACHINES.get(int.from_bytes(head[18:20], "little"), "an unknown processor")
    return "any" if head.startswith(b"#!") else None


def check_fit(path: Path, abis: Sequence[str], phone: str) -> None:
    try:
        with path.open("rb") as file:
            abi = _built_for(file.read(20))
    except OSError as error:
        raise InputError(f"Cannot read the benchmark binary {path}: {error.strerror}.") from error
    if abi is None:
        raise InputError(f"{path} is not an Android program. Give the native benchmark_model, not an APK or archive.")
    if abi not in ("any", *abis):
        raise BinaryUnusable(
            f"{path} is built for {abi}, but {phone} runs {', '.join(abis)}. "
            f"Give a build for {abis[0]} {CHOOSE_BINARY}."
        )


class NotPublished(BinaryUnusable):
    """There is no download for this ABI."""


def source(abi: str, config: Config) -> str:
    """The address of the download."""
    mirror = (os.environ.get("DEPLOYTOOL_BENCHMARK_MIRROR") or config.android.benchmark_mirror or "").strip()
    if mirror and not mirror.startswith(("https://", "http://", "file://")):
        raise InputError(f"The benchmark mirror {mirror!r} is not an https://, http:// or file:// address.")
    if abi not in BUILDS or not (mirror or abi.startswith("arm")):
        raise NotPublished(f"Google publishes no benchmark_model for {abi}. Give your own build {CHOOSE_BINARY}.")
    return f"{mirror.rstrip('/') or GOOGLE}/android_{BUILDS[abi]}_benchmark_model"


def _pin(abi: str) -> Path:
    return cache_dir("benchmark_model") / f"{BUILDS.get(abi)}.sha256"


def pinned() -> dict[str, str]:
    """The SHA-256 of the download for each ABI."""
    return {abi: _pin(abi).read_text(errors="replace").strip() for abi in BUILDS if _pin(abi).exists()}


def download(abi: str, config: Config, *, update: bool = False) -> Path:
    """Google publishes only a nightly build, so the first download stays until the user asks for an update."""
    from filelock import FileLock

    pin = _pin(abi)
    with FileLock(pin.with_suffix(".lock")):
        digest = None if update else pinned().get(abi)
        if digest is None:
            content = _fetch(source(abi, config), abi)
            digest = hashlib.sha256(content).hexdigest()
            write_atomic(pin.with_name(f"benchmark_model-{digest}"), content)
            write_atomic(pin, digest + "\n")
            for file in pin.parent.glob("benchmark_model-*"):
                if update and file.name.partition("-")[2] not in pinned().values():
                    file.unlink()
        path = pin.parent / f"benchmark_model-{digest}"
        if not path.is_file() or sha256(path) != digest:
            raise DeviceError(
                f"The downloaded benchmark_model for {abi} no longer has its pinned hash. "
                "Run `deploytool doctor --update-binary` to pin a fresh one."
            )
    return path


def _fetch(url: str, abi: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    content, deadline = bytearray(), time.monotonic() + _DEADLINE_S
    try:
        with urlopen(url, timeout=_SILENCE_S) as response:
            size = int(response.headers.get("Content-Length") or 0)
            with bar(f"Downloading benchmark_model for {abi}", size) as advance:
                while block := response.read1(2**18):
                    content += block
                    advance(len(block))
                    if max(size, len(content)) > _LARGEST_BYTES or time.monotonic() > deadline:
                        raise OSError(f"it is over {_LARGEST_BYTES // 2**20} MB or {_DEADLINE_S // 60} minutes")
        if len(content) < size:
            raise OSError("the download was cut short")
        if _built_for(bytes(content[:20])) not in ("any", abi):
            raise OSError(f"what came back is not a program for {abi}")
    except (OSError, HTTPException, ValueError) as error:
        raise DeviceError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}. "
            f"Set android.benchmark_mirror in deploytool.toml, or give the file {CHOOSE_BINARY}."
        ) from error
    return bytes(content)
