"""Random crops and whole screens, for training and scoring.

A batch depends on the seed, its step, and the losses of earlier rounds.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from keras import ops

from deploytool.selection.description import CELL
from deploytool.selection.layers import Tensor
from deploytool.selection.training.colours import recolourings, tone_curves
from deploytool.selection.training.settings import Settings
from deploytool.selection.training.store import GRAIN, Store, source

AIMED_SHARE = 0.7  # of crops are placed on the selection
BALANCE = 0.65  # a program, or the drawn screens, gives crops in proportion to this power of its screens
JITTER = 0.15  # of the room that a crop has, by which it moves when replayed
OVERHANG = 72  # pixels that a crop may reach past the screen, into the black that networks pad it with
SHIFTED_SHARE = 0.7  # of whole screens move down and right, so that they meet the strides anew
GROWTH = 0.25  # of a crop's sides, between the sizes that whole screens are padded to: each size is compiled anew
RECOLOURED_SHARE = 0.6
FEWEST = 2  # screens in a batch: without AVX-512, oneDNN takes hundreds of times as long over a lone one
HALF_CELL = CELL * CELL // 2
AHEAD = 8  # batches that are made while the network works
Batch = tuple[tuple[Tensor, Tensor, Tensor], Tensor]  # features, tone curves and colour matrices; labels


def _coverage(selected: np.ndarray) -> np.ndarray:
    rows = selected[:, ::2] + selected[:, 1::2]
    return np.asarray(rows[:, :, ::2] + rows[:, :, 1::2])


def _labels(coverage: np.ndarray) -> np.ndarray:
    """A selection that fills half of no cell, such as a narrow letter, gets its fullest ones, or it is never found."""
    return np.asarray(coverage >= np.clip(coverage.max((1, 2), keepdims=True), 1, HALF_CELL)).view(np.uint8)


def _cumulative(weights: np.ndarray) -> np.ndarray:
    sums = np.cumsum(weights, dtype=float)
    return np.asarray(sums / sums[-1])


def _relative(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each loss over the weighted mean, or 1 if unknown. The worst are capped, as their masks may be wrong."""
    known, relative = np.isfinite(losses), np.ones(len(losses))
    if known.any():
        capped = np.minimum(losses[known], np.quantile(losses[known], 0.98)) + 1e-9
        relative[known] = capped / np.average(capped, weights=weights[known])
    return relative


def _size(store: Store, index: int) -> tuple[int, int]:
    """A screen's height and width in pixels, rounded up to cells."""
    height, width = (-(-side * GRAIN // CELL) * CELL for side in store.selected[index].shape)
    return height, width


def _padded(sizes: np.ndarray, settings: Settings) -> np.ndarray:
    """For each row of sizes, the least enlargement of the crop that holds it, cut to the largest screen."""
    scales = np.maximum(np.ceil((sizes / settings.crop).max(1, keepdims=True) / GROWTH) * GROWTH, 1)
    multiple = settings.design.alignment
    return np.asarray(np.ceil(np.minimum(scales * settings.crop, sizes.max(0)) / multiple).astype(int) * multiple)


def _gather(places: list[tuple[Store, int, int, int]], height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Features, and selected pixels per cell, of each (store, index, top, left). Past a screen's edge lies black."""
    side, channels = places[0][0].side, places[0][0].features[0].shape[2]
    features = np.zeros((len(places), -(-height // side), -(-width // side), channels), np.uint8)
    selected = np.zeros((len(places), height // GRAIN, width // GRAIN), np.uint8)
    for n, (store, index, top, left) in enumerate(places):
        for target, arrays, unit in (features[n], store.features, side), (selected[n], store.selected, GRAIN):
            y, x = top // unit, left // unit
            room = target[max(-y, 0) :, max(-x, 0) :]
            part = arrays[index][max(y, 0) :, max(x, 0) :][: len(room), : room.shape[1]]
            room[: len(part), : part.shape[1]] = part
    return features, _coverage(selected)


class Losses(NamedTuple):
    """How each crop of a round went: a row for each step from `start`."""

    start: int
    values: np.ndarray
    by_screen: np.ndarray = np.empty(0)  # each screen's loss when it was last taken whole, or NaN


class Crops:
    """Each crop comes with its change of colour, which ends with `whitening`."""

    def __init__(
        self, stores: list[Store], settings: Settings, steps: range, whitening: np.ndarray, past: Losses | None = None
    ) -> None:
        self.settings, self.steps, self.whitening, self.past = settings, steps, whitening, past
        self.screens = [(store, index) for store in stores for index in range(len(store))]
        sources = [source(screen) for store in stores for screen in store.screens]
        counts = Counter(sources)
        weights = np.array([counts[name] for name in sources]) ** (BALANCE - 1)
        self.chances = _cumulative(weights)
        self.by_screen = np.full(len(weights), np.nan)
        if past and len(past.by_screen) == len(weights):  # the data set may have changed before a run resumes
            self.by_screen = past.by_screen
        weights = weights * (1 - settings.replay + settings.replay * _relative(self.by_screen, weights))
        self.whole_chances = _cumulative(weights)
        self.sizes = np.array([_size(*screen) for screen in self.screens])
        self.padded, self.groups = np.unique(_padded(self.sizes, settings), axis=0, return_inverse=True)
        members = (np.flatnonzero(self.groups == group) for group in range(len(self.padded)))
        self.by_group = [(numbers, _cumulative(weights[numbers])) for numbers in members]
        self.fresh = settings.batch - int(settings.batch * settings.replay)
        if past:  # only fresh crops count, or a wrong mask would breed replays of replays
            cropped = [[not self._is_whole(past.start + n)] for n in range(len(past.values))]
            losses = past.values[:, : self.fresh]
            self.hardness = _cumulative((np.minimum(losses, np.quantile(losses, 0.99)) * cropped).ravel() + 1e-9)

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Batch]:
        waiting: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(AHEAD) as pool:
            for index in range(len(self)):
                waiting.append(pool.submit(self._on_device, index))
                if len(waiting) > AHEAD:
                    yield waiting.popleft().result()
            yield from (batch.result() for batch in waiting)

    def remembered(self, losses: np.ndarray) -> np.ndarray:
        """`Losses.by_screen` for the next round, from a row of losses for each step taken."""
        by_screen = self.by_screen.copy()
        for step, row in zip(self.steps, losses, strict=False):
            if self._is_whole(step):
                numbers, _ = self._alike(self._draws(step)[0][:, 1])
                by_screen[numbers] = row[: len(numbers)]
        return by_screen

    def _is_whole(self, step: int) -> bool:
        """Such steps are spread evenly."""
        return int((step + 1) * self.settings.whole) > int(step * self.settings.whole)

    def _draws(self, step: int) -> tuple[np.ndarray, np.random.Generator]:
        random = np.random.default_rng((self.settings.seed, step))
        return random.random((self.settings.batch, 6)), random

    def __getitem__(self, index: int) -> Batch:
        step, settings = self.steps[index], self.settings
        draws, random = self._draws(step)
        features, coverage = self._whole(draws) if self._is_whole(step) else self._cropped(draws, random)
        recoloured, toned = random.random((2, len(features), 1, 1))
        matrices = np.broadcast_to(self.whitening, (len(features), *self.whitening.shape))
        if settings.recipe == "tuned":
            matrices = np.where(recoloured < RECOLOURED_SHARE, recolourings(features, random) @ matrices, matrices)
        curves = tone_curves(features, random) * (toned < settings.toned)
        return (features, curves.astype(np.float32), matrices.astype(np.float32)), _labels(coverage)

    def _on_device(self, index: int) -> Batch:
        inputs, labels = self[index]
        features, curves, matrices = map(ops.convert_to_tensor, inputs)
        return (features, curves, matrices), ops.convert_to_tensor(labels)

    def _whole(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers, size = self._alike(draws[:, 1])
        draws, step = draws[: len(numbers)], math.lcm(self.screens[0][0].side, GRAIN)
        room = np.minimum(size - self.sizes[numbers], OVERHANG) * (draws[:, 2:3] < SHIFTED_SHARE)
        corners = ((draws[:, -2:] * (room // step + 1)).astype(int) * -step).tolist()
        return _gather([(*self.screens[n], top, left) for n, (top, left) in zip(numbers, corners, strict=True)], *size)

    def _alike(self, picks: np.ndarray) -> tuple[list[int], list[int]]:
        """Screens that are padded to one size, with about the pixels of a batch of crops, and that size."""
        first = int(np.searchsorted(self.whole_chances, picks[0]))
        size, (numbers, chances) = self.padded[self.groups[first]].tolist(), self.by_group[self.groups[first]]
        count = max(round(len(picks) * math.prod(self.settings.crop) / math.prod(size)), FEWEST)
        return [first, *numbers[np.searchsorted(chances, picks[1:count])].tolist()], size

    def _cropped(self, draws: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if self.past:
            for row in draws[self.fresh :]:
                step, n = divmod(int(np.searchsorted(self.hardness, row[0])), self.fresh)
                row[:] = self._draws(self.past.start + step)[0][n]
                row[-2:] = np.clip(row[-2:] + random.uniform(-JITTER, JITTER, 2), 0, 1)
        return _gather([self._place(*row) for row in draws[:, 1:].tolist()], *self.settings.crop)

    def _place(self, pick: float, aim: float, past: float, *shifts: float) -> tuple[Store, int, int, int]:
        store, index = self.screens[np.searchsorted(self.chances, pick)]
        step = math.lcm(store.side, GRAIN)
        corner = []
        for crop, size, middle, shift in zip(
            self.settings.crop, store.selected[index].shape, store.middles[index], shifts, strict=True
        ):
            low, high = 0, max(size * GRAIN - crop, 0) + int(past * OVERHANG)
            if middle >= 0 and aim < AIMED_SHARE:
                low, high = (min(max(middle * GRAIN - crop * part // 4, 0), high) for part in (3, 1))
            else:  # else the bars at a screen's edges would seldom be in a crop
                shift = min(max(1.6 * shift - 0.3, 0), 1)
            corner.append(int(low + shift * (high - low)) // step * step)
        return store, index, corner[0], corner[1]


def whole_screens(store: Store, indices: Iterable[int]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Indices, features and labels, each screen at its own size: padding would change the network's answers.

    A batch that is short of screens is filled with copies, which have no index.
    """
    for size, group in groupby(sorted(indices, key=partial(_size, store)), partial(_size, store)):
        alike = list(group)
        for start in range(0, len(alike), FEWEST):
            batch = alike[start : start + FEWEST]
            features, coverage = _gather([(store, index, 0, 0) for index in (batch * FEWEST)[:FEWEST]], *size)
            yield batch, features, coverage >= HALF_CELL
