"""Random crops for training, and whole screens for scoring. A batch depends on the seed and its step alone."""

import math
from collections.abc import Iterator

import keras
import numpy as np

from deploytool.selection.description import CELL
from deploytool.selection.training.colours import recolouring
from deploytool.selection.training.settings import Settings
from deploytool.selection.training.store import GRAIN, Store

AIMED_SHARE = 0.7  # of crops are placed on the selection
DRAWN_SHARE = 0.7
OVERHANG = 72  # pixels that a crop may reach past the screen, into the black that networks pad it with
RECOLOURED_SHARE = 0.6


def _labels(selected: np.ndarray) -> np.ndarray:
    rows = selected[:, ::2] + selected[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2] >= CELL * CELL // 2).astype(np.uint8)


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


class Crops(keras.utils.PyDataset):
    """Each crop comes with its change of colour, which ends with `whitening`."""

    def __init__(self, captured: Store, drawn: Store, settings: Settings, steps: range, whitening: np.ndarray) -> None:
        super().__init__(workers=3, max_queue_size=12)
        self.captured, self.drawn, self.settings, self.steps = captured, drawn, settings, steps
        self.whitening = whitening

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        settings = self.settings
        random = np.random.default_rng((settings.seed, self.steps[index]))
        places = [self._place(*draws) for draws in random.random((settings.batch, 6)).tolist()]
        features, labels = _gather(places, *settings.crop)
        matrices = np.tile(self.whitening.astype(np.float32), (len(places), 1, 1))
        for n, (store, *_) in enumerate(places):
            if settings.recipe == "tuned" and store is self.captured and random.random() < RECOLOURED_SHARE:
                matrices[n] = recolouring(features[n], random) @ self.whitening
        return (features, matrices), labels

    def _place(
        self, source: float, pick: float, aim: float, past: float, *shifts: float
    ) -> tuple[Store, int, int, int]:
        store = self.drawn if len(self.drawn) and source < DRAWN_SHARE else self.captured
        index, step = int(pick * len(store)), math.lcm(store.side, GRAIN)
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
