"""The task of `compare`: a base and a candidate, in turns on one device."""

import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from deploytool.conversion.recipe import Artifact
from deploytool.graph.layers import scopes
from deploytool.measure.cell import Cell, cell_key
from deploytool.measure.plan import Plan
from deploytool.measure.station import Outcome, Station, throttled
from deploytool.measure.verdict import LOOKS, decide
from deploytool.progress import bar
from deploytool.results.format import Comparison, LayerChange, Run
from deploytool.runners.runner import Timing

RUNS = 20  # in each process; the verdict rests on the number of processes
# A layer has changed if it moved by this share of its own time and this share of the model's.
LAYER_CHANGE, MODEL_CHANGE = 0.15, 0.005


class _NoVerdict(Exception):
    pass


def compare_task(station: Station, artifacts: Iterable[Artifact], plan: Plan) -> Iterator[Outcome]:
    base, candidate = artifacts
    for settings in plan.settings:
        cells = [Cell(station, artifact, settings, plan) for artifact in (base, candidate)]
        if all(cell_key(cell.run) in plan.finished for cell in cells):
            continue
        comparison = _compare(station, cells, plan)
        for cell in cells:
            if cell.ok and not cell.measured:
                cell.add(station.round([cell.job(plan.runs)], plan.cool_down_s)[0])
            cell.profile()
        runs = [cell.finish() for cell in cells]
        comparison.layers = _changed_layers(runs[0], runs[1], [not base.layers, not candidate.layers], comparison)
        yield Outcome(runs, comparison)


def observation(timing: Timing) -> float:
    """One value for a process: its best run, since a model's work is fixed and all else only adds to the time."""
    return timing.latency_ms.best or timing.latency_ms.mean or 1e-6


def _compare(station: Station, cells: list[Cell], plan: Plan) -> Comparison:
    def check() -> None:
        for role, cell in zip(("base", "candidate"), cells, strict=True):
            if not cell.ok:
                raise _NoVerdict(f"The {role} could not be measured.")

    def pair(base_first: bool) -> tuple[float, float]:
        turn = cells if base_first else cells[::-1]
        results = station.round([cell.job(plan.runs) for cell in turn], plan.cool_down_s)
        for cell, result in zip(turn, results, strict=True):
            cell.add(result)
        check()
        if any(throttled(cell.measured[-1].block) for cell in cells):
            raise _NoVerdict("The device stayed throttled. Let it cool, or raise --cool-down.")
        advance(1)
        return observation(cells[0].measured[-1].timing), observation(cells[1].measured[-1].timing)

    limit = plan.threshold_percent
    try:
        check()
        with bar(f"{station.info.name}: comparing {cells[1].run.variant}", LOOKS[-1]) as advance:
            estimate = decide(pair, limit, plan.gated_cells, random.Random())
    except _NoVerdict as reason:
        return Comparison(base=0, candidate=1, verdict="inconclusive", reason=str(reason), threshold_percent=limit)
    reasons = {
        "pass": f"The whole interval is below +{limit:g}%.",
        "regressed": f"The whole interval is above +{limit:g}%.",
        "inconclusive": f"The interval still spans +{limit:g}%. Quiet the device, or raise --runs.",
    }
    return Comparison(
        base=0, candidate=1, reason=reasons[estimate.verdict], threshold_percent=limit, **estimate._asdict()
    )


def _changed_layers(base: Run, candidate: Run, bare: list[bool], comparison: Comparison) -> list[LayerChange]:
    """Largest change first. Best times must agree with means, since each model is profiled in one process only."""
    if not (base.layers and candidate.layers):
        return []
    low, high = comparison.low_percent, comparison.high_percent
    moved = low is not None and high is not None and not low <= 0 <= high
    before, after = _by_layer(base, bare[0]), _by_layer(candidate, bare[1])
    floor = MODEL_CHANGE * (base.latency_ms.mean or 0)
    changes, every = [], before | after
    for key in every:
        old, new = before.get(key), after.get(key)
        if (
            old
            and new
            and not (
                moved and all(abs(b - a) > max(LAYER_CHANGE * a, floor) for a, b in zip(old[1:], new[1:], strict=True))
            )
        ):
            continue
        changes.append(LayerChange(every[key].names, old.mean if old else None, new.mean if new else None))
    return sorted(changes, key=lambda change: -abs((change.candidate_ms or 0) - (change.base_ms or 0)))


class _Time(NamedTuple):
    names: list[str]
    mean: float
    best: float


def _by_layer(run: Run, bare: bool) -> dict[frozenset[str], _Time]:
    """Tensor names end in op numbers, which shift when a layer is inserted, so a bare file goes by their scopes."""
    times: dict[frozenset[str], _Time] = {}
    for row in run.layers:
        names = list(dict.fromkeys(scope for name in row.names for scope in scopes(name))) if bare else row.names
        _, mean, best = times.get(frozenset(names), (names, 0.0, 0.0))
        row_best = row.mean_ms if row.best_ms is None else row.best_ms
        times[frozenset(names)] = _Time(names, mean + (row.mean_ms or 0), best + (row_best or 0))
    return times
