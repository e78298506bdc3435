"""Rewrites that pay only in int8: some of the float graph just before it is quantised, and some of the result."""

import math
from dataclasses import replace

import numpy as np

from deploytool.graph.ir import (
    ABSENT,
    FLOAT,
    INT8,
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    VALID,
    Node,
    Tensor,
    constant,
    merge_layers,
    options,
)
from deploytool.graph.precision import WEIGHTED, bias_of
from deploytool.graph.quantize import on_grid
from deploytool.graph.rewrites.arithmetic import strides, window
from deploytool.graph.rewrites.editor import Editor, like

_CLAMPS = {RELU: (0, math.inf), RELU6: (0, 6), RELU_N1_TO_1: (-1, 1)}
_CLAMP_OPS = {"RELU": RELU, "RELU6": RELU6, "RELU_N1_TO_1": RELU_N1_TO_1}
_UNEVEN = 4  # one scale would cost the smaller rows two bits


def negation_as_product(editor: Editor, node: Node) -> None:
    """NEG has no int8 kernel."""
    if node.kind == "NEG" and node.output.type == FLOAT:
        editor.add("MUL", [node.inputs[0], constant(-1)], node.output, options("Mul"))


def _per_channel(node: Node | None) -> np.ndarray | None:
    """The constant operand of an op on an image, if it has one value for each channel."""
    if node is None or node.output.type != FLOAT or len(node.output.shape) != 4:
        return None
    tensor, values = node.inputs
    fits = tensor.shape == node.output.shape and values.shape[-1:] == (values.size,) == tensor.shape[3:]
    return values.data.ravel() if fits and values.data is not None else None


def scale_and_shift_as_depthwise(editor: Editor, node: Node) -> None:
    """BatchNorm that follows no convolution, as in DenseNet: one pass and one rounding in place of two."""
    if node.kind == "ADD" and (shift := _per_channel(node)) is not None:
        product = editor.feeder(node.inputs[0], "MUL")
        if product and product.activation == NONE and (scale := _per_channel(product)) is not None:
            editor.layers = merge_layers(product, node)
            editor.depthwise(product.inputs[0], scale.reshape(1, 1, -1), shift, node.output, node.activation)


def average_as_depthwise(editor: Editor, node: Node) -> None:
    """XNNPACK has no int8 average pool. This is not for windows that reach over the edge, which count fewer pixels."""
    if node.kind != "AVERAGE_POOL_2D" or node.output.type != FLOAT:
        return
    tensor, (height, width) = node.inputs[0], strides(node)
    sides = zip(tensor.shape[1:3], node.output.shape[1:3], window(node), strides(node), strict=True)
    if all((count - 1) * step + size <= side for side, count, size, step in sides):
        weights = np.full((*window(node), 1), 1 / math.prod(window(node)))
        editor.depthwise(tensor, weights, 0, node.output, node.activation, strideH=height, strideW=width)


def uneven_dense_as_convolution(editor: Editor, node: Node) -> None:
    """Before TFLite 2.17 only a convolution can have a scale for each output, which rows of unlike size need."""
    if node.kind != "FULLY_CONNECTED" or any(t.data is None and t is not ABSENT for t in node.inputs[1:]):
        return
    tensor, weights = node.inputs[:2]
    largest = np.maximum(weights.data.max(axis=1), -weights.data.min(axis=1))
    if weights.type == FLOAT and largest.max() > _UNEVEN * np.quantile(largest, 0.1, method="lower"):
        units, features = weights.shape
        rows = tensor.size // features
        bias = next(iter(bias_of(node)), constant(np.zeros(units)))
        settings = options("Conv2D", padding=VALID, strideH=1, strideW=1, fusedActivationFunction=node.activation)
        inputs = [editor.reshape(tensor, (1, 1, rows, features)), like(weights, (units, 1, 1, features)), bias]
        editor.reshape(editor.add("CONV_2D", inputs, like(node.output, (1, 1, rows, units)), settings), node.output)


def _scalar(value: float) -> Tensor:
    """A positive constant that int8 holds exactly."""
    return on_grid(constant(value), value / 255, -128)


def hard_swish_as_gate(editor: Editor, node: Node) -> None:
    """XNNPACK has no int8 HARD_SWISH, and the built-in kernel is slow.

    With u = x / sqrt(6), hard-swish is u * clamp(u + 3 / sqrt(6), 0, sqrt(6)). The factor goes into the scales of the
    convolution before, whose integers stay as they are, and the clamp is the saturation of the sum's range.
    """
    if node.kind != "HARD_SWISH" or node.output.type != INT8:
        return
    tensor, root = node.inputs[0], math.sqrt(6)
    step = float(tensor.scale[0])
    if step < 6 / 255 / 1000:  # too fine for XNNPACK to add 3 to; below 0.006 the function is x / 2, to half a step
        editor.add("MUL", [tensor, _scalar(0.5)], node.output, options("Mul"))
        return
    if step >= 3:  # too coarse for XNNPACK to add 3 to; at 0 and beyond 3 either way the function is ReLU
        editor.add("RELU", [tensor], node.output)
        return
    before = editor.feeder(tensor, *WEIGHTED)
    if before and before.output.type == INT8 and before.activation in (NONE, RELU):
        for scaled in (before.inputs[1], *bias_of(before), tensor):
            scaled.scale = scaled.scale / np.float32(root)
    else:
        tensor = editor.add(
            "MUL", [tensor, _scalar(1 / root)], replace(tensor, scale=tensor.scale / np.float32(root)), options("Mul")
        )
    gate = editor.add("ADD", [tensor, _scalar(3 / root)], on_grid(tensor, root / 255, -128), options("Add"))
    editor.add("MUL", [tensor, gate], node.output, options("Mul"))


def _saturates(tensor: Tensor, activation: int) -> bool:
    """Whether the tensor can hold nothing that the activation would clamp."""
    low, high = _CLAMPS[activation]
    return bool(low / tensor.scale[0] < -127.5 - tensor.zero and high / tensor.scale[0] > 126.5 - tensor.zero)


def relu_by_saturation(editor: Editor, node: Node) -> None:
    """XNNPACK has no int8 RELU. Changing to a range that starts at zero does the same."""
    if node.kind in _CLAMP_OPS and node.output.type == INT8:
        tensor, activation = node.inputs[0], _CLAMP_OPS[node.kind]
        if _saturates(node.output, activation):
            editor.add("QUANTIZE", [tensor], node.output)
        else:
            editor.add("MUL", [tensor, _scalar(1)], node.output, options("Mul", fusedActivationFunction=activation))
