"""Per-layer times without a profiler: time each layer as a file of its own, less the fixed cost of a call."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from deploytool.graph.file import DTYPES, byte_size, dump
from deploytool.graph.slices import Cutter, doubling, edge_bytes, slice_nodes, workload
from deploytool.measure.alignment import Match
from deploytool.measure.rows import Share, layer_rows
from deploytool.results.format import Latency, Layer
from deploytool.runners.runner import DELEGATE_NAMES, Job, OpTime, Timing

TimeMany = Callable[[Sequence[Job]], list[Timing]]


def slice_layers(time_many: TimeMany, job: Job, model: schema.ModelT, keras_layers: Sequence[str]) -> list[Layer]:
    groups, cutter = slice_nodes(model, keras_layers), Cutter(model)
    slices = [cutter.cut(nodes) for nodes in groups]
    keys = [workload(piece) for piece in slices]
    distinct = dict(zip(keys, slices, strict=True))
    # An accelerator copies inputs and outputs on each call, so its fixed cost grows with their size.
    elements = [8] if job.settings.delegate == "cpu" else [8, max(max(map(edge_bytes, slices)) // 8, 1024)]
    probes = [doubling(count, steps) for count in elements for steps in (1, 2)]

    with tempfile.TemporaryDirectory() as folder:
        jobs = [_job(job, piece, Path(folder, str(i))) for i, piece in enumerate([*probes, *distinct.values()])]
        times = [timing.latency_ms for timing in time_many(jobs)]
    call_cost = _call_cost([edge_bytes(probe) for probe in probes[::2]], times[: len(probes)])
    measured = dict(zip(distinct, times[len(probes) :], strict=True))

    shares = []
    for nodes, key in zip(groups, keys, strict=True):
        fixed, time = call_cost(edge_bytes(distinct[key])), measured[key]
        best, mean, worst = (None if ms is None else max(ms - fixed, 0.0) for ms in (time.best, time.mean, time.worst))
        row = OpTime("slice", mean or 0.0, best, worst)
        shares.append(Share(row, Match(frozenset(nodes), True), DELEGATE_NAMES[job.settings.delegate]))
    return layer_rows(shares, model, keras_layers)


def _job(template: Job, piece: schema.ModelT, stem: Path) -> Job:
    file, graph = stem.with_suffix(".tflite"), piece.subgraphs[0]
    file.write_bytes(dump(piece))
    tensors, inputs = [graph.tensors[t] for t in graph.inputs], []
    if any(t.type in DTYPES and DTYPES[t.type].kind == "i" and DTYPES[t.type].itemsize > 2 for t in tensors):
        for number, tensor in enumerate(tensors):  # a runner's random fill is no valid index
            inputs.append(stem.with_suffix(f".{number}"))
            inputs[-1].write_bytes(bytes(byte_size(tensor)))
    return replace(template, file=file, inputs=tuple(inputs))


def _call_cost(sizes: list[int], times: list[Latency]) -> Callable[[int], float]:
    """A model of no ops cannot be delegated, so its time is extrapolated from those of one op and of two."""
    means = [time.mean or 0.0 for time in times]
    empty = [min(max(2 * one - two, 0.0), one) for one, two in zip(means[::2], means[1::2], strict=True)]
    slope = max(empty[-1] - empty[0], 0.0) / max(sizes[-1] - sizes[0], 1)
    return lambda size: empty[0] + slope * max(size - sizes[0], 0)
