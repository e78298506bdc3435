"""Precision, recall, F and the ROC curve, from counts of cells by label and confidence."""

import numpy as np
from msgspec import Struct

BINS = 512
LIMIT = 16  # bins are even in the logit, so that thresholds close to 0 and 1 can be told apart
LOGITS = np.linspace(-LIMIT, LIMIT, BINS, endpoint=False)  # each bin's lower edge
HALF = BINS // 2


class Scores(Struct):
    """At threshold 0.5 unless called best. A figure that the samples cannot define is None."""

    precision: float | None
    recall: float | None
    f: float | None
    best_f: float | None
    best_threshold: float | None
    roc_area: float | None


def logit(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities.astype(np.float64), 1e-9, 1 - 1e-9)
    return np.log(clipped / (1 - clipped))


def tally(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """2 x BINS: unselected and selected cells in each bin. Tallies add up."""
    bins = np.clip(np.floor((logits + LIMIT) * (BINS / 2 / LIMIT)), 0, BINS - 1).astype(int)
    return np.bincount((bins + BINS * truth.astype(int)).ravel(), minlength=2 * BINS).reshape(2, BINS)


def _above(counts: np.ndarray) -> np.ndarray:
    return counts[:, ::-1].cumsum(1)[:, ::-1]


def f_by_threshold(counts: np.ndarray) -> np.ndarray:
    false, true = _above(counts)
    return np.asarray(2 * true / np.maximum(true + false + true[0], 1))


def roc(counts: np.ndarray) -> np.ndarray:
    """False and true positive rates, from (0, 0) to (1, 1)."""
    above = np.pad(_above(counts), ((0, 0), (0, 1)))[:, ::-1]
    return above / np.maximum(above[:, -1:], 1)


def score(counts: np.ndarray) -> Scores:
    false, true = _above(counts)
    found = int(true[HALF] + false[HALF])
    precision = float(true[HALF] / found) if found else None
    if not true[0]:
        return Scores(precision, None, None, None, None, None)
    f, (false_rate, true_rate) = f_by_threshold(counts), roc(counts)
    threshold = float(1 / (1 + np.exp(-LOGITS[f.argmax()])))
    area = float(np.trapezoid(true_rate, false_rate)) if false[0] else None
    return Scores(precision, float(true[HALF] / true[0]), float(f[HALF]), float(f.max()), threshold, area)
