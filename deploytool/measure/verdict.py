"""Pass, regressed or inconclusive, from paired timings.

One fresh process is one observation. The interval is Student's t on the logarithms of the pairs' ratios.
"""

import math
import random
from collections.abc import Callable, Iterator
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from deploytool.results.format import Verdict

LOOKS = (10, 20, 30)  # after how many pairs the interval is read
ERROR_RATE = 0.05  # shared out over the looks and over the cells of one gate


class Estimate(NamedTuple):
    verdict: Verdict
    change_percent: float
    low_percent: float
    high_percent: float
    confidence: float
    pairs: int


def decide(
    pair: Callable[[bool], tuple[float, float]], threshold_percent: float, cells: int, order: random.Random
) -> Estimate:
    """Call `pair(base_first)` for (base, candidate) times until the interval clears the threshold, or looks run out."""
    confidence, turns = 1 - ERROR_RATE / len(LOOKS) / cells, _abba(order)
    ratios: list[float] = []
    for look in LOOKS:
        while len(ratios) < look:
            base, candidate = pair(next(turns))
            ratios.append(math.log(candidate / base))
        margin = float(stdtrit(look - 1, (1 + confidence) / 2)) * stdev(ratios) / math.sqrt(look)
        change, low, high = (100 * math.expm1(fmean(ratios) + shift) for shift in (0, -margin, margin))
        if low > threshold_percent or high < threshold_percent:
            return Estimate("regressed" if low > threshold_percent else "pass", change, low, high, confidence, look)
    return Estimate("inconclusive", change, low, high, confidence, len(ratios))


def _abba(order: random.Random) -> Iterator[bool]:
    """Blocks of ABBA or BAAB at random: steady drift cancels, and no rhythm of the device can line up with them."""
    while True:
        first = order.random() < 0.5
        yield from (first, not first)
