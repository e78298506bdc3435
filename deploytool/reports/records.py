"""A result as flat rows, for CSV files and DataFrames. Each row names its cell; `run` indexes Result.runs."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from deploytool.reports.panels import Cell, panels_of
from deploytool.results.format import (
    Accuracy,
    Block,
    BudgetCheck,
    Comparison,
    DeviceInfo,
    Latency,
    Layer,
    LayerError,
    Result,
    Run,
)

Record = dict[str, Any]


def _field(holder: object, name: str) -> Any:
    return None if holder is None else getattr(holder, name)


def _runs(cell: Cell, result: Result) -> Iterator[Record]:
    run = cell.run
    latency, accuracy = run.latency_ms if cell.ok else None, None if cell.timing_only else run.accuracy
    yield {
        "status": run.status,
        "best_ms": _field(latency, "best"),
        "mean_ms": _field(latency, "mean"),
        "worst_ms": _field(latency, "worst"),
        "ratio_to_float": cell.ratio,
        "runs": run.runs,
        "startup_ms": run.startup_ms,
        "size_bytes": run.size_bytes,
        "peak_memory_bytes": run.peak_memory_bytes,
        "nodes": _field(run.delegation, "nodes"),
        "delegated_nodes": _field(run.delegation, "delegated_nodes"),
        "partitions": _field(run.delegation, "partitions"),
        "timing_only": cell.timing_only,
        "output_error": _field(accuracy, "error"),
        "device_error": run.device_error,
        "score": _field(accuracy, "task"),
        "keras_score": _field(accuracy, "keras_task"),
        "throttled_blocks": cell.throttled_blocks if run.blocks else None,
        "computed_macs": _field(run.cost, "macs"),
        "computed_peak_live_bytes": _field(run.cost, "peak_live_bytes"),
        "sha256": _field(run.file, "sha256"),
        "failure": run.error,
        "notes": "; ".join(run.notes),
    }


def _layers(cell: Cell, result: Result) -> Iterator[Record]:
    for position, layer in enumerate(cell.run.layers, 1):
        yield {
            "position": position,
            "layer": ";".join(layer.names),
            "match": layer.match,
            "ops": ";".join(layer.ops),
            "layer_delegate": layer.delegate,
            "method": cell.run.layer_method,
            "best_ms": layer.best_ms,
            "mean_ms": layer.mean_ms,
            "worst_ms": layer.worst_ms,
            "extremes_are_bounds": layer.extremes_are_bounds,
            "computed_macs": layer.macs,
            "computed_weight_bytes": layer.weight_bytes,
            "computed_activation_bytes": layer.activation_bytes,
            "computed_live_bytes": layer.live_bytes,
        }


def _layer_errors(cell: Cell, result: Result) -> Iterator[Record]:
    for layer in cell.run.accuracy.layers if cell.run.accuracy else []:
        yield {"layer": ";".join(layer.names), "error": layer.error}


def _samples(cell: Cell, result: Result) -> Iterator[Record]:
    return ({"sample": position, "ms": time} for position, time in enumerate(cell.run.samples_ms, 1))


def _blocks(cell: Cell, result: Result) -> Iterator[Record]:
    for position, block in enumerate(cell.run.blocks, 1):
        yield {
            "block": position,
            "runs": block.runs,
            **{f"{name}_ms": getattr(block.latency_ms, name) for name in ("best", "mean", "worst")},
            **{
                f"{name}_{side}": _field(getattr(block, side), name)
                for name in ("at", "temperature_c", "thermal_status", "throttled", "battery_percent")
                for side in ("before", "after")
            },
        }


def _comparisons(cell: Cell, result: Result) -> Iterator[Record]:
    for c in result.comparisons:
        if c.candidate == cell.index:
            skipped = ("base", "candidate", "layers")
            yield {
                "base_run": c.base,
                **{name: getattr(c, name) for name in c.__struct_fields__ if name not in skipped},
            }


def _budgets(cell: Cell, result: Result) -> Iterator[Record]:
    return ({"key": c.key, "limit": c.limit, "value": c.value, "verdict": c.verdict} for c in cell.budgets)


TABLES: dict[str, Callable[[Cell, Result], Iterator[Record]]] = {
    "runs": _runs,
    "layers": _layers,
    "layer_errors": _layer_errors,
    "samples": _samples,
    "blocks": _blocks,
    "comparisons": _comparisons,
    "budgets": _budgets,
}
IDENTITY = (
    *("run", "model", "variant", "role", "device", "device_id", "device_kind", "emulator"),
    *("delegate", "threads", "affinity"),
)

# One of everything, from which a table with no rows takes its columns.
_RUN = Run(model="", variant="", status="ok", device=DeviceInfo("", "", "host"), layers=[Layer([])], samples_ms=[0])
_RUN.blocks, _RUN.accuracy = [Block(0, Latency())], Accuracy(layers=[LayerError([], 0)])
_SPECIMEN = Result(
    runs=[_RUN],
    comparisons=[Comparison(base=0, candidate=0, verdict="pass", reason="", threshold_percent=0)],
    budgets=[BudgetCheck(0, "", 0, None, "pass")],
)


def records(result: Result, table: str) -> tuple[Sequence[str], list[tuple[Any, ...]]]:
    """Column names and rows. What was not measured is None."""
    rows = []
    for cell in sorted((cell for panel in panels_of(result) for cell in panel.cells), key=lambda cell: cell.index):
        run, device = cell.run, cell.run.device
        identity = (cell.index, run.model, run.variant, cell.role, device.name, device.id, device.kind, device.emulator)
        identity_and_settings = (*identity, run.delegate, run.threads, run.affinity)
        for record in TABLES[table](cell, result):
            rows.append((*identity_and_settings, *record.values()))
    return (*IDENTITY, *next(TABLES[table](panels_of(_SPECIMEN)[0].cells[0], _SPECIMEN))), rows


def csv_text(result: Result, table: str) -> str:
    @cache
    def inert(text: str) -> str:
        """A leading apostrophe stops a spreadsheet from running a name as a formula."""
        return "'" + text if text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@")) else text

    columns, rows = records(result, table)
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(columns)
    writer.writerows([inert(value) if type(value) is str else value for value in row] for row in rows)
    return stream.getvalue()
