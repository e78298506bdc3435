"""Calibration data, read one sample at a time."""

import contextlib
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Protocol

import numpy as np

from deploytool.conversion.images import ImageFolder
from deploytool.conversion.recipe import Port
from deploytool.conversion.shapes import spell
from deploytool.errors import InputError

ENOUGH_TO_HOLD_OUT = 20
MAX_HELD_OUT = 500
MAX_UNSTREAMED_BYTES = 2**30
Sample = list[np.ndarray]


class Samples(Protocol):
    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int]) -> Iterator[Sample]:
        """For ascending indices: an array for each input, in its shape and type."""


def open_samples(path: Path | None, ports: Sequence[Port], pixel_scale: str | None) -> Samples:
    if path is None:
        return Seeded(ports)
    return ImageFolder(path, ports, pixel_scale) if path.is_dir() else Arrays(path, ports)


def split(count: int) -> tuple[list[int], list[int]]:
    """The samples to calibrate on, and those to measure error on: a quarter held out, or all where there are few."""
    if count < ENOUGH_TO_HOLD_OUT:
        return list(range(count)), list(range(count))
    order = np.random.RandomState(0).permutation(count).tolist()
    held_out = min(count // 4, MAX_HELD_OUT)
    return sorted(order[held_out:]), sorted(order[:held_out])


class Seeded:
    """Made-up inputs that any model accepts: whole numbers are 0 or 1, which index every table."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self.ports = ports

    def __len__(self) -> int:
        return 1

    def read(self, indices: Sequence[int]) -> Iterator[Sample]:
        for index in indices:
            random = np.random.default_rng(index)
            yield [self._values(port, random) for port in self.ports]

    @staticmethod
    def _values(port: Port, random: np.random.Generator) -> np.ndarray:
        if port.dtype.startswith("float"):
            return np.asarray(random.random(port.shape, np.float32) * (255 if port.takes_pixels else 1), port.dtype)
        return random.integers(0, 256 if port.takes_pixels else 2, port.shape, np.uint8).astype(port.dtype)


class Stored:
    """One array of a .npy or .npz file."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path, self.member = path, member
        self.label = f"{path}[{member.removesuffix('.npy')!r}]" if member else str(path)
        with self._open() as (file, size):
            old = np.lib.format.read_magic(file) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            self.shape, self.by_columns, self.dtype = header(file)
            self.start = file.tell()
        if self.dtype.kind not in "biuf":
            raise InputError(f"{self.label} holds {self.dtype} values. Save one array of numbers, as np.stack makes.")
        self.size = math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape, default=0) < 0 or size - self.start < self.size:
            raise InputError(f"{self.label} is cut short. Copy or save it again.")

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], int]]:
        try:
            if self.member is None:
                with self.path.open("rb") as file:
                    yield file, self.path.stat().st_size
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                    yield member, archive.getinfo(self.member).file_size
        except InputError:
            raise
        except Exception as error:  # NumPy parses the header as Python, which can fail in many ways
            raise _unreadable(self.path) from error

    def whole(self) -> np.ndarray:
        if self.size > MAX_UNSTREAMED_BYTES:
            raise InputError(
                f"{self.label} must be read at once, and is past the 1 GiB limit for that. "
                "Use fewer samples, or save np.ascontiguousarray(data)."
            )
        with self._open() as (file, _):
            return np.lib.format.read_array(file)

    def rows(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        if self.by_columns:
            whole = self.whole()
            yield from (whole[index] for index in indices)
            return
        size = self.size // self.shape[0]
        with self._open() as (file, _):
            for index in indices:
                file.seek(self.start + index * size)
                yield np.frombuffer(file.read(size), self.dtype).reshape(self.shape[1:])


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} is not a readable .npy or .npz file. Save the data with np.save or np.savez.")


def stored_arrays(path: Path) -> dict[str, Stored]:
    """By name; a .npy file's one array has the name ""."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return {"": Stored(path)}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise _unreadable(path) from error
    if not members:
        raise _unreadable(path)
    return {name.removesuffix(".npy"): Stored(path, name) for name in members}


class Arrays:
    def __init__(self, path: Path, ports: Sequence[Port]) -> None:
        stored = stored_arrays(path)
        names = [port.name for port in ports]
        if len(stored) == len(ports) == 1:
            stored = {names[0]: next(iter(stored.values()))}
        if not stored.keys() >= set(names):
            has = "is one array" if "" in stored else f"has the arrays {', '.join(stored)}"
            raise InputError(
                f"{path} {has}, but the model's inputs are {', '.join(names)}. Save a .npz with those names."
            )
        self.ports, self.arrays = ports, [stored[name] for name in names]
        for port, array in zip(ports, self.arrays, strict=True):
            if not array.shape or [s for s in array.shape[1:] if s != 1] != [s for s in port.shape if s != 1]:
                wanted = port.shape[1:] if port.shape[:1] == (1,) else port.shape
                raise InputError(
                    f"{array.label} has the shape {spell(array.shape)}, but input {port.name!r} needs "
                    f"{'x'.join(['N', *map(str, wanted)])}: N samples along the first axis."
                )
        counts = [array.shape[0] for array in self.arrays]
        if len(set(counts)) > 1 or not counts[0]:
            listed = ", ".join(f"{count} for {name!r}" for name, count in zip(names, counts, strict=True))
            raise InputError(f"{path} needs the same number of samples, at least one, for each input. It has {listed}.")

    def __len__(self) -> int:
        return int(self.arrays[0].shape[0])

    def read(self, indices: Sequence[int]) -> Iterator[Sample]:
        for index, *rows in zip(indices, *(array.rows(indices) for array in self.arrays), strict=True):
            yield [_as_input(*each, index) for each in zip(rows, self.ports, self.arrays, strict=True)]


def _as_input(row: np.ndarray, port: Port, array: Stored, index: int) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        value = np.array(row, port.dtype, order="C").reshape(port.shape)
    if not np.isfinite(value).all():
        raise InputError(f"Sample {index} of {array.label} holds NaN or infinity. Remove or mend it.")
    if value.dtype.kind != "f" and not np.array_equal(value.ravel(), row.ravel()):
        raise InputError(
            f"Sample {index} of {array.label} has values that input {port.name!r}, of type {port.dtype}, cannot hold. "
            f"Save the data as the model takes it."
        )
    return value
