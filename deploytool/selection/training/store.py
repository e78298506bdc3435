"""Screens decoded and reduced once, in files that training maps into memory, so that a crop is one copy."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import groupby
from pathlib import Path

import numpy as np
from filelock import FileLock

from deploytool.errors import InputError
from deploytool.progress import say
from deploytool.selection.dataset import Sample, coverage
from deploytool.selection.description import parse_reduction
from deploytool.selection.drawing.canvas import font_files
from deploytool.selection.drawing.screens import draw_screen
from deploytool.selection.training.child import in_child

GRAIN = 4  # masks are stored as selected pixels per square of this side, so crops can shift by half a cell
PER_WORKER = 200
Screen = Sample | str  # a string seeds a drawn screen


def reduced(screenshot: np.ndarray, reduction: str) -> np.ndarray:
    """What layers.Reduce computes, rounded to bytes."""
    kinds, side = parse_reduction(reduction)
    padded = np.pad(screenshot, [(0, -length % side) for length in screenshot.shape[:2]] + [(0, 0)])
    parts = []
    for kind in kinds:
        combine = {"min": np.minimum, "max": np.maximum, "av": np.add}[kind]
        part = padded.astype(np.uint16) if kind == "av" else padded
        for _ in range(2):
            part = reduce(combine, (part[offset::side] for offset in range(side))).swapaxes(0, 1)
        parts.append(((part + side**2 // 2) // side**2).astype(np.uint8) if kind == "av" else part)
    return np.ascontiguousarray(np.concatenate(parts, axis=-1))


def _write(screens: Sequence[Screen], reduction: str, path: Path) -> None:
    shapes = []
    with path.open("wb") as file:
        for screen in screens:
            screenshot, mask = draw_screen(screen) if isinstance(screen, str) else screen.pair()
            features, selected = reduced(screenshot, reduction), coverage(mask, GRAIN)
            file.write(features.tobytes() + selected.tobytes())
            middle = np.argwhere(selected)
            shapes.append((*features.shape, *selected.shape, *(middle[len(middle) // 2] if len(middle) else (-1, -1))))
    np.save(path.with_suffix(".npy"), shapes)


def source(screen: Screen) -> str:
    """The program, or nothing for a drawn screen."""
    return "" if isinstance(screen, str) else screen.program


def _identity(screens: Sequence[Screen]) -> object:
    if samples := [screen for screen in screens if isinstance(screen, Sample)]:
        return [(path, path.stat().st_mtime_ns) for one in samples for path in (one.path, one.mask_path)]
    package = Path(__file__).parents[1]
    code = [path.read_bytes() for path in (package / "looks.py", *sorted(package.glob("drawing/*.py")))]
    return screens, code, font_files(False), font_files(True)


class Store:
    """Runs that name the same `work` folder share its files, program by program."""

    def __init__(self, screens: Sequence[Screen], reduction: str, work: Path) -> None:
        self.screens, self.side = screens, parse_reduction(reduction)[1]
        self.features: list[np.ndarray] = []
        self.selected: list[np.ndarray] = []
        self.middles: list[tuple[int, int]] = []  # a selected square's row and column, or -1
        for _, group in groupby(screens, source):
            self._add(list(group), reduction, work)

    def _add(self, screens: list[Screen], reduction: str, work: Path) -> None:
        folder = work / hashlib.sha256(repr((reduction, _identity(screens))).encode()).hexdigest()[:16]
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _build(screens, reduction, folder)
        for part in sorted(folder.glob("*.bin")):
            rest = np.memmap(part, mode="r").view(np.ndarray)
            for *shape, rows, columns, y, x in np.load(part.with_suffix(".npy")).tolist():
                size = shape[0] * shape[1] * shape[2]
                self.features.append(rest[:size].reshape(shape))
                self.selected.append(rest[size : size + rows * columns].reshape(rows, columns))
                self.middles.append((y, x))
                rest = rest[size + rows * columns :]

    def __len__(self) -> int:
        return len(self.screens)


def _build(screens: Sequence[Screen], reduction: str, folder: Path) -> None:
    kinds, side = parse_reduction(reduction)
    needed = len(screens) * 1440 * 900 * (3 * len(kinds) / side**2 + 1 / GRAIN**2)
    if needed > shutil.disk_usage(folder.parent).free:
        raise InputError(f"Training needs about {needed / 1e9:.0f} GB free in {folder.parent}. Name another --work.")
    say(f"Preparing {len(screens)} screens")
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    workers = min(os.cpu_count() or 1, 32, len(screens) // PER_WORKER + 1)
    each = -(-len(screens) // workers)
    starts = range(0, len(screens), each)
    jobs = [partial(_write, screens[at : at + each], reduction, draft / f"{at:09}.bin") for at in starts]
    if len(jobs) == 1:
        jobs[0]()
    else:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(in_child, jobs))
    draft.rename(folder)
