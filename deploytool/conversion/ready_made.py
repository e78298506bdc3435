"""A .tflite file that the user brings, which is measured as it is."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.conversion import cache
from deploytool.conversion.recipe import Artifact, Port, Probe, Source
from deploytool.conversion.samples import Seeded
from deploytool.conversion.shapes import MAX_INPUT_VALUES, spell
from deploytool.errors import InputError
from deploytool.graph import file, versions
from deploytool.graph.costs import op_costs
from deploytool.graph.precision import SAME_SCALE
from deploytool.outputs import sha256
from deploytool.results.format import ModelFile

MAX_LIVE_BYTES = 2**32
_EIGHT_BITS = (schema.TensorType.INT8, schema.TensorType.UINT8)


def ready_made(source: Source) -> Artifact:
    assert source.path
    model = file.load(source.path)
    refuse_oversized(model, str(source.path))
    ops = [(graph, op, file.op_name(model, op)) for graph in model.subgraphs for op in graph.operators]
    runtime = versions.oldest_runtime((kind, model.operatorCodes[op.opcodeIndex].version) for _, op, kind in ops)
    foreign = {
        kind: file.tensor_name(graph.tensors[op.outputs[0]])
        for graph, op, kind in reversed(ops)
        if model.operatorCodes[op.opcodeIndex].customCode and op.outputs
    }
    notes = [
        f"{kind}, which computes {name!r}, is not a built-in op: the runtime must supply it."
        for kind, name in foreign.items()
    ]
    return Artifact(
        source.name,
        variant_of(model),
        source.path,
        file=ModelFile(sha256(source.path), oldest_runtime=runtime),
        probe=_probe(source, model),
        notes=[*source.notes, *notes],
    )


def refuse_oversized(model: schema.ModelT, label: str) -> None:
    needed = max((cost.live_bytes for cost in op_costs(model)), default=0)
    if needed > MAX_LIVE_BYTES:
        raise InputError(
            f"{label} holds {needed / 2**30:.1f} GiB of activations at once, past the limit of 4 GiB. "
            "Use a smaller input."
        )


def variant_of(model: schema.ModelT) -> str:
    """Named after how its ops compute."""
    found = set()
    for graph in model.subgraphs:
        for op in graph.operators:
            kind, inputs = file.op_name(model, op), [graph.tensors[index] for index in op.inputs if index >= 0]
            if not inputs or not op.outputs:
                continue
            result = graph.tensors[op.outputs[0]]
            stored = {tensor.type for tensor in inputs if file.is_constant(model, tensor)}
            is_rounded = result.quantization is not None and result.quantization.scale is not None
            if kind in ("FAKE_QUANT", "QUANTIZE"):
                found.add("fake-quant")
            elif kind == "DEQUANTIZE" and schema.TensorType.FLOAT16 in stored:
                found.add("fp16")
            elif is_rounded and kind not in SAME_SCALE:
                found.add("int8" if result.type in _EIGHT_BITS else "int16")
            elif stored.intersection(_EIGHT_BITS) and (is_rounded or result.type == schema.TensorType.FLOAT32):
                found.add("dynamic")
    return next((name for name in ("int8", "int16", "fake-quant", "dynamic", "fp16") if name in found), "float")


def _probe(source: Source, model: schema.ModelT) -> Probe | None:
    inputs = [model.subgraphs[0].tensors[index] for index in model.subgraphs[0].inputs]
    if any(tensor.type not in file.DTYPES for tensor in inputs):
        return None
    ports = [Port("", tuple(t.shape), file.DTYPES[t.type].name, takes_pixels=t.type in _EIGHT_BITS) for t in inputs]
    if sum(np.prod(port.shape, dtype=float) for port in ports) > MAX_INPUT_VALUES:
        shapes = ", ".join(spell(port.shape) for port in ports)
        raise InputError(f"{source.path} takes {shapes}, past the limit of {MAX_INPUT_VALUES:,} values.")
    entry = cache.Entry("probe", ports)
    names = [f"input{index}.bin" for index in range(len(ports))]
    if not entry.ready():
        with cache.draft() as folder:
            for name, value in zip(names, next(Seeded(ports).read([0])), strict=True):
                (folder / name).write_bytes(value.tobytes())
            entry.publish(folder)
        cache.trim()
    return Probe([entry.folder / name for name in names])
