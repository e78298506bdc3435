"""Find the commits at which a latency moved to a new level and stayed there."""

import heapq
import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import Literal

from msgspec import Struct

from deploytool.results.history import Point

SHORTEST = 3  # results on each side of a step; anything briefer is an outlier


class Step(Struct):
    """`environment`: the runner or OS changed here. `device`: the time moved though the model file is the same."""

    index: int  # of the first point at the new level
    commit: str | None
    time: str
    kind: Literal["regression", "improvement", "environment", "device"]
    before_ms: float
    after_ms: float
    change_percent: float
    detail: str


def find_steps(points: Sequence[Point], threshold_percent: float) -> list[Step]:
    """Levels are never compared across a change of environment, which is a step of its own kind."""
    edges = [0]
    for _, same in groupby(points, key=lambda point: (point.runner, point.os)):
        logs, start = [math.log(point.mean_ms) for point in same], edges[-1]
        edges += [start + edge for edge in (*_breaks(logs, math.log1p(threshold_percent / 100)), len(logs))]
    levels = [median(point.mean_ms for point in points[start:end]) for start, end in pairwise(edges)]
    return [_step(points, index, *pair) for index, pair in zip(edges[1:-1], pairwise(levels), strict=True)]


def _step(points: Sequence[Point], index: int, before_ms: float, after_ms: float) -> Step:
    old, new = points[index - 1], points[index]
    step = Step(index, new.commit, new.time, "environment", before_ms, after_ms, (after_ms / before_ms - 1) * 100, "")
    changes = [
        f"{a or 'unknown'} became {b or 'unknown'}" for a, b in ((old.runner, new.runner), (old.os, new.os)) if a != b
    ]
    # Noise can misplace a step by a result or two, so the file must be the same all around it.
    files = {point.sha256 for point in points[max(index - SHORTEST, 0) : index + SHORTEST]}
    if changes:
        step.detail = "; ".join(changes + ["the model file changed too"] * (old.sha256 != new.sha256))
    elif len(files) == 1 and None not in files:
        step.kind, step.detail = "device", "the model file is the same, so look at the device"
    else:
        step.kind = "regression" if after_ms > before_ms else "improvement"
        step.detail = f"the result before is of {old.commit[:10]}" if old.commit and old.commit != new.commit else ""
    return step


def _without_outliers(values: list[float], tolerance: float) -> list[int]:
    """The places of the values that are near their running median, which follows a step but not a spike."""
    width = 2 * SHORTEST - 1
    starts = (min(max(at - SHORTEST + 1, 0), len(values) - width) for at in range(len(values)))
    medians = (sorted(values[start : start + width])[SHORTEST - 1] for start in starts)
    return [at for at, middle in enumerate(medians) if abs(values[at] - middle) <= tolerance]


def _breaks(values: list[float], smallest: float) -> list[int]:
    """Join neighbouring stretches, cheapest first, until each remaining break stands well clear of the noise."""
    if len(values) < 2 * SHORTEST:
        return []
    noise = median(abs(b - a) for a, b in pairwise(values)) / 0.954  # the standard deviation, if it is normal
    worth = noise**2 * (10 + 3 * math.log(len(values)))
    places = _without_outliers(values, max(smallest, 4 * noise))
    count = len(places)
    sums, sizes, before = [values[at] for at in places], [1] * count, list(range(-1, count))

    def entry(right: int) -> tuple[bool, float, int]:
        """Whether the break at `right` should stay, and the squared error that removing it would add."""
        left = before[right]
        gap = abs(sums[left] / sizes[left] - sums[right] / sizes[right])
        cost = gap**2 * sizes[left] * sizes[right] / (sizes[left] + sizes[right])
        return cost > worth and gap >= smallest and min(sizes[left], sizes[right]) >= SHORTEST, cost, right

    current = {right: entry(right) for right in range(1, count)}
    heap = sorted(current.values())
    while heap and not heap[0][0]:
        popped = heapq.heappop(heap)
        if current.get(right := popped[2]) is not popped:
            continue
        del current[right]
        left = before[right]
        sums[left] += sums[right]
        sizes[left] += sizes[right]
        before[left + sizes[left]] = left
        for neighbour in (left, left + sizes[left]):
            if neighbour in current:
                current[neighbour] = entry(neighbour)
                heapq.heappush(heap, current[neighbour])
    return [places[right] for right in sorted(current)]
