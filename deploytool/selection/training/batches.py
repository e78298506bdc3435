"""Random crops for training, and whole screens for scoring.

A batch depends on the seed, its step, and the losses of the round before.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np

from deploytool.selection.description import CELL
from deploytool.selection.training.colours import recolouring
from deploytool.selection.training.settings import Settings
from deploytool.selection.training.store import GRAIN, Store

AIMED_SHARE = 0.7  # of crops are placed on the selection
BALANCE = 0.75  # a program, or the drawn screens, gives crops in proportion to this power of its screens
JITTER = 0.15  # of the room that a crop has, by which it moves when replayed
OVERHANG = 72  # pixels that a crop may reach past the screen, into the black that networks pad it with
RECOLOURED_SHARE = 0.6


def _labels(selected: np.ndarray) -> np.ndarray:
    rows = selected[:, ::2] + selected[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2] >= CELL * CELL // 2).astype(np.uint8)


def _cumulative(weights: np.ndarray) -> np.ndarray:
    sums = np.cumsum(weights, dtype=float)
    return np.asarray(sums / sums[-1])


def _gather(places: list[tuple[Store, int, int, int]], height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels of each (store, index, top, left). Past a screen's edge lies black."""
    side, channels = places[0][0].side, places[0][0].features[0].shape[2]
    features = np.zeros((len(places), -(-height // side), -(-width // side), channels), np.uint8)
    selected = np.zeros((len(places), height // GRAIN, width // GRAIN), np.uint8)
    for n, (store, index, top, left) in enumerate(places):
        for target, source, unit in (features[n], store.features, side), (selected[n], store.selected, GRAIN):
            part = source[index][top // unit :, left // unit :][: len(target), : target.shape[1]]
            target[: len(part), : part.shape[1]] = part
    return features, _labels(selected)


class Losses(NamedTuple):
    """How each crop of a round went: a row for each step from `start`."""

    start: int
    values: np.ndarray


class Crops(keras.utils.PyDataset):
    """Each crop comes with its change of colour, which ends with `whitening`."""

    def __init__(
        self, stores: list[Store], settings: Settings, steps: range, whitening: np.ndarray, past: Losses | None = None
    ) -> None:
        super().__init__(workers=3, max_queue_size=12)
        self.settings, self.steps, self.whitening, self.past = settings, steps, whitening, past
        self.screens = [(store, index) for store in stores for index in range(len(store))]
        sources = [getattr(screen, "program", None) for store in stores for screen in store.screens]
        counts = Counter(sources)
        self.chances = _cumulative(np.array([counts[source] for source in sources]) ** (BALANCE - 1))
        self.fresh = settings.batch - int(settings.batch * settings.replay)
        if past:  # only fresh crops count, or a wrong mask would breed replays of replays
            losses = past.values[:, : self.fresh].ravel()
            self.hardness = _cumulative(np.minimum(losses, np.quantile(losses, 0.99)) + 1e-9)

    def __len__(self) -> int:
        return len(self.steps)

    def _draws(self, step: int) -> tuple[np.ndarray, np.random.Generator]:
        random = np.random.default_rng((self.settings.seed, step))
        return random.random((self.settings.batch, 6)), random

    def __getitem__(self, index: int) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        draws, random = self._draws(self.steps[index])
        if self.past:
            for row in draws[self.fresh :]:
                step, n = divmod(int(np.searchsorted(self.hardness, row[0])), self.fresh)
                row[:] = self._draws(self.past.start + step)[0][n]
                row[-2:] = np.clip(row[-2:] + random.uniform(-JITTER, JITTER, 2), 0, 1)
        places = [self._place(*row) for row in draws[:, 1:].tolist()]
        features, labels = _gather(places, *self.settings.crop)
        matrices = np.tile(self.whitening.astype(np.float32), (len(places), 1, 1))
        for n in range(len(places)):
            if self.settings.recipe == "tuned" and random.random() < RECOLOURED_SHARE:
                matrices[n] = recolouring(features[n], random) @ self.whitening
        return (features, matrices), labels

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


def whole_screens(store: Store) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Features and labels of each screen, at its own size: padding would change the network's answers."""
    for index, selected in enumerate(store.selected):
        yield _gather([(store, index, 0, 0)], *(-(-side // 2) * CELL for side in selected.shape))
