"""Refuse a model that the app's selection screen could not run, before a build that would hide it."""

from pathlib import Path

from ai_edge_litert.schema_py_generated import TensorType

from deploytool.errors import InputError
from deploytool.graph import file
from deploytool.graph.versions import oldest_runtime
from deploytool.selection.description import CELL

_TYPES = (TensorType.UINT8, TensorType.INT8, TensorType.FLOAT32)


def check_model(path: Path, release: str) -> None:
    """`release` is the TensorFlow release of the app's runtime."""
    model = file.load(path)
    graph = model.subgraphs[0]
    inputs, outputs = ([graph.tensors[index] for index in edge] for edge in (graph.inputs, graph.outputs))
    shapes = [tensor.shape for tensor in inputs + outputs]
    height, width = shapes[0][1:3] if shapes and len(shapes[0]) == 4 else (0, 0)
    if (
        shapes != [[1, height, width, 3], [1, -(-height // CELL), -(-width // CELL), 1]]
        or inputs[0].type != TensorType.UINT8
        or outputs[0].type not in _TYPES
    ):
        raise InputError(
            f"{path} is not a selection network, which maps an 8-bit 1 x height x width x 3 screenshot to one value "
            f"per {CELL} x {CELL} cell. To time any other model in the app, use `deploytool bench --runner app`."
        )
    ops = {
        (file.op_name(model, op), model.operatorCodes[op.opcodeIndex].version)
        for part in model.subgraphs
        for op in part.operators
    }
    if unknown := sorted(f"{kind} version {n}" for kind, n in ops if _is_newer(oldest_runtime([(kind, n)]), release)):
        raise InputError(f"The app's runtime (TensorFlow Lite {release}) lacks ops of {path}: {', '.join(unknown)}.")


def _is_newer(needed: str | None, release: str) -> bool:
    return needed is None or list(map(int, needed.split("."))) > list(map(int, release.split(".")))
