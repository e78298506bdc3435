"""How a network did on one sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deploytool.progress import bar
from deploytool.selection import scores
from deploytool.selection.dataset import Sample, cells
from deploytool.selection.description import CELL
from deploytool.selection.predictors import Predictor
from deploytool.selection.regions import Point, find_regions

PIN_PIXELS = 4
SIZES = ("word", "under 1%", "1-10%", "over 10%", "none")


@dataclass
class Judgement:
    sample: Sample
    size: str
    tally: np.ndarray
    rects: int
    found: bool  # rectangles cover half of the selection, and half of them is selection
    pins_right: bool | None  # None unless text is selected

    @property
    def wrong_cells(self) -> int:
        return int(self.tally[0, scores.HALF :].sum() + self.tally[1, : scores.HALF].sum())

    @property
    def disagreement(self) -> float:
        """Wrong cells over the cells that either side selects, softened so that one stray cell is not total."""
        return self.wrong_cells / (self.wrong_cells + int(self.tally[1, scores.HALF :].sum()) + 10)


def _true_pins(mask: np.ndarray) -> tuple[Point, Point]:
    rows = np.flatnonzero(mask.any(1))
    top, bottom = int(rows[0]), int(rows[-1]) + 1
    first, last = np.flatnonzero(mask[top:][:CELL].any(0)), np.flatnonzero(mask[:bottom][-CELL:].any(0))
    return (int(first[0]), top), (int(last[-1]) + 1, bottom)


def _size(mask: np.ndarray, shape: str) -> str:
    if not mask.any():
        return "none"
    height, width = (np.ptp(np.flatnonzero(mask.any(axis))) + 1 for axis in (1, 0))
    if shape == "text" and height <= 48 and width <= 6 * height:
        return "word"
    share = np.count_nonzero(mask) / mask.size
    return SIZES[1 + (share >= 0.01) + (share >= 0.1)]


def judge(samples: Sequence[Sample], predictors: Sequence[Predictor]) -> list[list[Judgement]]:
    """One list for each predictor. Each sample is read once."""
    results: list[list[Judgement]] = [[] for _ in predictors]
    with bar("Scoring", len(samples)) as advance:
        for sample in samples:
            screenshot, mask = sample.pair()
            truth, size, selected = cells(mask), _size(mask, sample.shape), np.count_nonzero(mask)
            for predictor, judgements in zip(predictors, results, strict=True):
                probabilities = predictor(screenshot)
                rects, *pins = find_regions((probabilities * 255 + 0.5).astype(np.uint8), screenshot)
                covered = np.zeros_like(mask)
                for x, y, width, height in rects:
                    covered[y : y + height, x : x + width] = True
                found = bool(rects) and 2 * np.count_nonzero(covered & mask) >= max(selected, np.count_nonzero(covered))
                right = None
                if selected and sample.shape == "text":
                    right = bool(rects and np.hypot(*(np.array(pins) - _true_pins(mask)).T).max() <= PIN_PIXELS)
                tally = scores.tally(scores.logit(probabilities), truth).astype(np.int32)
                judgements.append(Judgement(sample, size, tally, len(rects), bool(found), right))
            advance(1)
    return results
