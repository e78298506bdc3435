import math
import random
from collections import Counter

import pytest
from scipy import stats

from deploytool.measure.verdict import decide


def verdicts(slowdown, noise=0.02, cells=1, trials=300):
    """On a phone that slows by 1% with every launch."""
    chance = random.Random(0)

    def trial():
        heat = 1.0

        def pair(base_first):
            nonlocal heat
            times = {}
            for side in ("base", "candidate") if base_first else ("candidate", "base"):
                heat *= 1.01
                times[side] = heat * math.exp(chance.gauss(0, noise))
            return times["base"], times["candidate"] * slowdown

        return decide(pair, 5, cells, chance).verdict

    return Counter(trial() for _ in range(trials))


def test_an_unchanged_model_passes():
    found = verdicts(1.0)
    assert found["regressed"] == 0
    assert found["pass"] >= 297


def test_a_slowdown_of_twice_the_threshold_is_caught():
    assert verdicts(1.1)["regressed"] >= 297


def test_noise_is_inconclusive_not_a_pass():
    assert verdicts(1.1, noise=0.3).most_common(1)[0][0] == "inconclusive"


def test_the_interval_is_students_t_on_log_ratios_widened_for_looks_and_cells():
    ratios = [1.30, 1.21, 1.26, 1.33, 1.24, 1.29, 1.22, 1.27, 1.31, 1.25]
    remaining = iter(ratios)
    estimate = decide(lambda _: (1, next(remaining)), 5, 4, random.Random(0))
    low, high = stats.ttest_1samp([math.log(r) for r in ratios], 0).confidence_interval(1 - 0.05 / 3 / 4)
    assert (estimate.low_percent, estimate.high_percent) == pytest.approx([100 * math.expm1(x) for x in (low, high)])
    assert (estimate.verdict, estimate.pairs) == ("regressed", 10)
