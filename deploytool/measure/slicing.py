"""Per-layer times without a profiler: time each layer as a file of its own, less the fixed cost of a call."""

import tempfile
from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from deploytool.graph.costs import op_costs
from deploytool.graph.file import DTYPES, byte_size, dump
from deploytool.graph.slices import Cutter, doubling, edge_bytes, repeated, slice_nodes, workload
from deploytool.measure.alignment import Match
from deploytool.measure.rows import Share, layer_rows
from deploytool.results.format import Latency, Layer
from deploytool.runners.runner import DELEGATE_NAMES, Job, OpTime, Timing

TimeMany = Callable[[Sequence[Job]], list[Timing]]


MAX_COPIES, MIN_RUNS = 32, 10
MAX_FOOTPRINT = 64 * 2**20  # more than a processor's caches hold


def slice_layers(time_many: TimeMany, job: Job, model: schema.ModelT, keras_layers: Sequence[str]) -> list[Layer]:
    graph, on_cpu = model.subgraphs[0], job.settings.delegate == "cpu"
    groups, cutter = slice_nodes(model, keras_layers), Cutter(model)
    footprint = _tables(model) + max((cost.live_bytes for cost in op_costs(model)), default=0)
    keys, distinct = [], dict[tuple[str, bool], tuple[schema.ModelT, int]]()
    for nodes in groups:
        piece = cutter.cut(nodes)
        first = any(tensor in graph.inputs for node in nodes for tensor in graph.operators[node].inputs)
        keys.append(key := (workload(piece), first))
        if key not in distinct:
            distinct[key] = _as_cold_as_in_the_model(piece, first, footprint) if on_cpu else (piece, 1)
    # An accelerator copies inputs and outputs on each call, so its fixed cost grows with their size.
    largest = max((edge_bytes(piece) for piece, _ in distinct.values()), default=0)
    probes = [doubling(count, steps) for count in ([8] if on_cpu else [8, max(largest // 8, 1024)]) for steps in (1, 2)]

    with tempfile.TemporaryDirectory() as folder:
        pieces = [*((probe, 1) for probe in probes), *distinct.values()]
        jobs = [
            _job(replace(job, runs=max(job.runs // copies, min(job.runs, MIN_RUNS))), piece, Path(folder, str(number)))
            for number, (piece, copies) in enumerate(pieces)
        ]
        times = [timing.latency_ms for timing in time_many(jobs)]
    call_cost = _call_cost([edge_bytes(probe) for probe in probes[::2]], times[: len(probes)])
    measured = dict(zip(distinct, times[len(probes) :], strict=True))

    shares = []
    for nodes, key in zip(groups, keys, strict=True):
        (piece, copies), time = distinct[key], measured[key]
        fixed = call_cost(edge_bytes(piece))
        best, mean, worst = (ms and max(ms - fixed, 0.0) / copies for ms in (time.best, time.mean, time.worst))
        row = OpTime("slice", mean or 0.0, best, worst)
        shares.append(Share(row, Match(frozenset(nodes), True), DELEGATE_NAMES[job.settings.delegate]))
    return layer_rows(shares, model, keras_layers)


def _as_cold_as_in_the_model(piece: schema.ModelT, first: bool, footprint: int) -> tuple[schema.ModelT, int]:
    """Copies of a slice that push each other out of the caches, and their number.

    In the model, a layer's input has just been written, but its weights were last read a whole inference ago, and so
    was all that the first layer touches. Alone, a slice would find these in the cache, and run up to 2.5 times as fast.
    Weights alone are only read, which a cache bears better, so they get twice the model's footprint.
    """
    cold = _tables(piece) + first * edge_bytes(piece)
    if cold < max(op_costs(piece)[-1].activation_bytes, 1):
        return piece, 1
    copies = min(max(round(min(footprint * (1 if first else 2), MAX_FOOTPRINT) / cold), 1), MAX_COPIES)
    return repeated(piece, copies, share_inputs=not first), copies


def _tables(model: schema.ModelT) -> int:
    """Weights, and the pointer to each tap of each output pixel that XNNPACK keeps for a dilated depthwise kernel."""
    graph, size = model.subgraphs[0], sum(cost.weight_bytes for cost in op_costs(model))
    for op in graph.operators:
        options = op.builtinOptions
        if (
            isinstance(options, schema.DepthwiseConv2DOptionsT)
            and options.dilationHFactor * options.dilationWFactor > 1
        ):
            size += 8 * prod(graph.tensors[op.inputs[1]].shape[:3]) * prod(graph.tensors[op.outputs[0]].shape[:3])
    return size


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
