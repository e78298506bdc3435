"""Questions about a frozen graph: what it expects of pixels, and whether it does more than compute."""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from deploytool.conversion.tracing.frozen import Frozen
from deploytool.errors import InputError

_KEEPING_RANGE = {
    *("Identity", "Cast", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Pad", "Slice", "StridedSlice"),
    *("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea", "ReverseV2", "MaxPool", "AvgPool"),
}
# TensorFlow marks these as stateful, though they touch nothing outside the graph.
_HARMLESS = {"While", "If", "Case", "StatefulPartitionedCall", "Assert", "CheckNumerics", "PrintV2", "ReadVariableOp"}
_OUTSIDE = {"ReadFile", "MatchingFiles", "ImmutableConst", "PyFuncStateless"}  # and these as stateless


def _value(frozen: Frozen, name: str) -> np.ndarray | None:
    while frozen.nodes[name].op in ("Identity", "Cast", "Reshape"):
        name = frozen.sources(name)[0]
    node = frozen.nodes[name]
    return tf.make_ndarray(node.attr["value"].tensor) if node.op == "Const" else None


def takes_pixels(frozen: Frozen, start: str) -> bool:
    """Whether the model first divides an input by 255 or 127.5, or takes a mean pixel from it."""
    if frozen.nodes[start].attr["dtype"].type == tf.uint8.as_datatype_enum:
        return True
    verdicts: list[bool] = []
    waiting = [reader for reader in frozen.readers[start] if reader in frozen.live]
    while waiting:
        name = waiting.pop()
        op = frozen.nodes[name].op
        if op in _KEEPING_RANGE:
            waiting += [reader for reader in frozen.readers[name] if reader in frozen.live]
            continue
        others = [source for source in frozen.sources(name) if source not in frozen.live]
        value = _value(frozen, others[0]) if op in ("Mul", "RealDiv", "Sub") and others else None
        if value is None or not value.all():
            return False
        if op == "Sub":
            verdicts.append(value.size <= 4 and value.min() > 90 and value.max() < 140)
        else:
            divisor = 1 / value if op == "Mul" else value
            verdicts.append(any(np.allclose(divisor, usual, rtol=0.005) for usual in (255, 127.5)))
    return bool(verdicts) and all(verdicts)


def refuse_side_effects(frozen: Frozen) -> None:
    """The graph is about to be run. It must not reach files or Python, change its weights or be random."""
    inner: list[Any] = [node for function in frozen.graph.library.function for node in function.node_def]
    for node in (*frozen.graph.node, *inner):
        definition = op_def_registry.get(node.op)
        if node.op in _OUTSIDE or (definition and definition.is_stateful and node.op not in _HARMLESS):
            raise InputError(
                f"Layer {frozen.layer(node.name) or node.name!r} uses {node.op}, which keeps state, is random "
                "or reaches outside the model, so no file could match it. Build the model for inference: "
                "no training=True, no stateful=True, and no Python or file access."
            )
