"""A sustained run: how latency and temperature moved from block to block."""

from dataclasses import dataclass
from statistics import fmean

from deploytool.reports import units
from deploytool.reports.panels import Cell, Panel
from deploytool.reports.table import Entry, Table, Value, figure


@dataclass
class Moment:
    minutes: float | None  # since the cell's first reading
    latency_ms: float
    temperature_c: float | None
    throttled: bool


def moments(cell: Cell) -> list[Moment]:
    start = min((c.at for block in cell.run.blocks for c in (block.before, block.after) if c), default=0)
    found = []
    for block in cell.run.blocks:
        readings = [c for c in (block.before, block.after) if c]
        heat = [c.temperature_c for c in readings if c.temperature_c is not None]
        if block.latency_ms.mean:
            minutes = (fmean(c.at for c in readings) - start) / 60 if readings else None
            throttled = any(c.throttled for c in readings)
            found.append(Moment(minutes, block.latency_ms.mean, fmean(heat) if heat else None, throttled))
    return found


def ends(cell: Cell) -> tuple[float, float] | None:
    """Mean latency over the first tenth of the blocks, and over the last."""
    times = [moment.latency_ms for moment in moments(cell)]
    tenth = max(1, len(times) // 10)
    return (fmean(times[:tenth]), fmean(times[-tenth:])) if len(times) > 1 else None


def sustained_table(panel: Panel) -> Table:
    rows: list[list[Entry]] = []
    for cell in panel.cells:
        if not (times := ends(cell)):
            continue
        course = moments(cell)
        heat = [moment.temperature_c for moment in course if moment.temperature_c is not None]
        onset = next((moment.minutes for moment in course if moment.throttled), None)
        rows.append(
            [
                cell.label,
                Value(units.fixed(course[-1].minutes, 1)),
                *(figure(time, units.ms) for time in times),
                figure((times[1] / times[0] - 1) * 100, units.change),
                Value(f"{heat[0]:.0f} to {heat[-1]:.0f} °C" if heat else units.MISSING),
                Value(units.fixed(onset, 1, " min")),
            ]
        )
    columns = ["Sustained", "Minutes", "First ms", "Last ms", "Change", "Temperature", "Throttled at"]
    return Table(columns, rows, "Sustained load").trimmed()
