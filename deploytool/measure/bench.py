"""The task of `bench`: one model's variants on one device."""

import time
from collections.abc import Iterable, Iterator

from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeviceError
from deploytool.measure.cell import Cell, cell_key
from deploytool.measure.plan import Plan
from deploytool.measure.station import Outcome, Station
from deploytool.progress import bar

ROUNDS = 3
SUSTAINED_BLOCK_MS = 2000


def bench_task(station: Station, artifacts: Iterable[Artifact], plan: Plan) -> Iterator[Outcome]:
    """Profile each variant as it arrives, then time all of them in turns, so that drift falls on each alike."""
    cells = []
    for artifact in artifacts:
        for settings in plan.settings:
            cell = Cell(station, artifact, settings, plan)
            if cell_key(cell.run) not in plan.finished and (not plan.only or (artifact.variant, settings) in plan.only):
                cell.profile()
                cells.append(cell)
    if plan.sustain_s:
        for cell in cells:
            _sustain(station, cell, plan, plan.sustain_s)
            yield Outcome([cell.finish()])
    elif cells:
        _interleave(station, cells, plan)
        for cell in sorted(cells, key=lambda cell: cell.needs_slices):
            yield Outcome([cell.finish()])


def _interleave(station: Station, cells: list[Cell], plan: Plan) -> None:
    rounds = min(ROUNDS, plan.runs)
    with bar(f"{station.info.name}: timing {cells[0].run.model}", rounds) as advance:
        for number in range(rounds):
            shift = number * len(cells) // rounds
            turn = [cell for cell in cells[shift:] + cells[:shift] if cell.ok]
            if not turn:
                return
            runs = len(range(number, plan.runs, rounds))
            results = station.round([cell.job(runs) for cell in turn], plan.cool_down_s)
            for cell, result in zip(turn, results, strict=True):
                cell.add(result)
            advance(1)


def _sustain(station: Station, cell: Cell, plan: Plan, seconds: float) -> None:
    """Start cool, then run without a pause."""
    if not cell.ok:
        return
    try:
        now, runs = station.cool_down(plan.cool_down_s), 1
        with bar(f"{station.info.name}: sustaining {cell.run.model} {cell.run.variant}", seconds) as advance:
            start = last = time.monotonic()
            while cell.ok and last - start < seconds:
                cell.add(measured := station.block(cell.job(runs), now))
                now = measured.block.after or now
                block_ms = min(SUSTAINED_BLOCK_MS, seconds * 100)
                runs = max(round(block_ms / max(measured.block.latency_ms.mean or 0, 0.01)), 1)
                advance(-last + (last := time.monotonic()))
    except DeviceError as error:
        cell.fail(error)
