"""Files kept on a phone under their content's hash: pushed once, checked before use, and bounded in total."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.android import HOME, AndroidDevice

FOLDER = f"{HOME}/files"
BUDGET_BYTES = 512 * 2**20
_SMALLEST_CHARGE = 256 * 2**10  # so that the number of files is bounded too
_SPARE_BYTES = 2**20  # for scripts, profiles and outputs
# MD5 is the one sum that every Android has, and it only guards against damage.
_SUM = "{{ md5sum {0} || md5 {0}; }} 2>/dev/null"


@dataclass(frozen=True)
class _File:
    name: str  # SHA-256 and size
    md5: str
    path: Path


@lru_cache(maxsize=8192)
def _describe(path: Path, _version: tuple[int, ...]) -> _File:
    sha256, md5, size = hashlib.sha256(), hashlib.md5(usedforsecurity=False), 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            sha256.update(block)
            md5.update(block)
            size += len(block)
    return _File(f"{sha256.hexdigest()[:32]}-{size}", md5.hexdigest(), path)


def _size(name: str) -> int:
    return int(name.partition("-")[2])


class PhoneFiles:
    """Use it under the phone's lock."""

    def __init__(self, device: AndroidDevice) -> None:
        self._device = device
        self._checked: dict[str, int] = {}  # name -> the device's `epoch` at the time; least recently used first

    def put(self, paths: Sequence[Path]) -> list[str]:
        """Make sure that the phone has these files, all executable. Return their paths there."""
        files = []
        for path in paths:
            status = path.stat()
            files.append(_describe(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
        needed = {file.name: file for file in files}
        if doubtful := [file for name, file in needed.items() if self._checked.get(name) != self._device.epoch]:
            self._supply(doubtful, set(needed))
        for name in needed:
            self._checked.pop(name, None)
            self._checked[name] = self._device.epoch
        return [f"{FOLDER}/{file.name}" for file in files]

    def _damaged(self, files: list[_File], then: str = "") -> tuple[list[_File], str]:
        """A push that was cut, or a crash before the phone wrote its disk, leaves a wrong file under a right name."""
        sums = _SUM.format(" ".join(file.name for file in files))
        output = self._device.shell(f"umask 0; mkdir -p {FOLDER}; cd {FOLDER} || exit; {sums}; {then}", 600).output
        found = set(re.findall(r"^([0-9a-f]{32}) +(\S+)$", output, re.MULTILINE))
        return [file for file in files if (file.md5, file.name) not in found], output

    def _supply(self, files: list[_File], needed: set[str]) -> None:
        missing, output = self._damaged(files, "echo kept *; stat -f -c 'free %a %S' .")
        if not missing:
            return
        kept = re.findall(r" ([0-9a-f]{32}-[0-9]+)", "".join(re.findall(r"^kept.*", output, re.MULTILINE)))
        free = re.search(r"^free ([0-9]+) ([0-9]+)$", output, re.MULTILINE)  # Android 5 has no stat
        self._make_room(missing, needed, kept, int(free[1]) * int(free[2]) if free else None)
        for file in missing:
            self._device.push(file.path, f"{FOLDER}/{file.name}", 0o755)
        if wrong := self._damaged(missing)[0]:
            raise TransientError(f"{wrong[0].path.name} arrived damaged on {self._device}. Try another cable or port.")

    def _make_room(self, missing: list[_File], needed: set[str], kept: list[str], free: int | None) -> None:
        over_budget = sum(max(_size(name), _SMALLEST_CHARGE) for name in {*kept, *needed}) - BUDGET_BYTES
        incoming = sum(_size(file.name) for file in missing) + _SPARE_BYTES
        short = 0 if free is None else incoming - free
        recency = {name: rank for rank, name in enumerate(self._checked)}
        doomed = []
        for name in sorted(set(kept) - needed, key=lambda name: (recency.get(name, -1), -_size(name))):
            if over_budget <= 0 and short <= 0:
                break
            doomed.append(name)
            self._checked.pop(name, None)
            over_budget -= max(_size(name), _SMALLEST_CHARGE)
            short -= _size(name)
        if doomed := doomed + [file.name for file in missing if file.name in kept]:
            self._device.shell(f"cd {FOLDER} && rm -f {' '.join(doomed)}")
        if short > 0:
            raise DeviceError(f"The storage of {self._device} is full. Free {short / 1e6 + 1:.0f} MB on it.")
