"""Rewrites of a float graph that pay at every precision."""

import copy
import math
from dataclasses import replace

import numpy as np

from deploytool.graph.ir import FLOAT, NONE, SAME, VALID, Node, Tensor, constant, options
from deploytool.graph.precision import ARITHMETIC
from deploytool.graph.rewrites.editor import Editor

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_MAX_TAPS = 25
_FEW_CHANNELS = 4
_POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")


def _has_constant_weights(node: Node, *kinds: str) -> bool:
    return node.kind in kinds and node.output.type == FLOAT and all(t.data is not None for t in node.inputs[1:])


def window(node: Node) -> tuple[int, int]:
    if node.kind in _POOLS:
        return node.options.filterHeight, node.options.filterWidth
    return node.inputs[1].shape[1], node.inputs[1].shape[2]


def strides(node: Node) -> tuple[int, int]:
    return node.options.strideH, node.options.strideW


def groups_as_depthwise(editor: Editor, node: Node) -> None:
    """A convolution with one input channel in each group, as in ConvNeXt, runs as that many tiny matrix products."""
    if _has_constant_weights(node, "CONV_2D") and node.inputs[1].shape[3] == 1 < node.inputs[0].shape[3]:
        tensor, weights, bias = node.inputs
        names = ("padding", "strideH", "strideW", "dilationHFactor", "dilationWFactor")
        settings = {name: getattr(node.options, name) for name in names}
        editor.depthwise(
            tensor, weights.data[..., 0].transpose(1, 2, 0), bias.data, node.output, node.activation, **settings
        )


def split_wide_depthwise(editor: Editor, node: Node) -> None:
    """XNNPACK's depthwise kernels have at most 25 taps. A 7x7 is many times quicker as the sum of three strips."""
    if not _has_constant_weights(node, "DEPTHWISE_CONV_2D") or math.prod(window(node)) <= _MAX_TAPS:
        return
    tensor, weights, bias = node.inputs
    axis = 1 if window(node)[1] <= _MAX_TAPS else 2
    thickness = _MAX_TAPS // weights.shape[3 - axis]
    if not thickness or weights.shape[3] != tensor.shape[3]:
        return
    dilations = node.options.dilationHFactor, node.options.dilationWFactor
    # How far the windows reach along the height and the width, and so how much SAME pads.
    measures = zip(node.output.shape[1:3], strides(node), window(node), dilations, strict=True)
    reach = [(count - 1) * step + (size - 1) * gap + 1 for count, step, size, gap in measures]
    missing = [max(needed - side, 0) for needed, side in zip(reach, tensor.shape[1:3], strict=True)]
    tensor = _pad(editor, tensor, [(amount // 2, amount - amount // 2) for amount in missing], node.layers)
    total = None
    for first in range(0, weights.shape[axis], thickness):
        strip = np.split(weights.data, [first, first + thickness], axis)[1]
        start, size = [0] * 4, list(tensor.shape)
        start[axis] = first * dilations[axis - 1]
        size[axis] = reach[axis - 1] - (weights.shape[axis] - strip.shape[axis]) * dilations[axis - 1]
        parameters = [constant(strip), constant(np.zeros_like(bias.data)) if total else bias]
        part, inputs = Tensor(node.output.shape), [editor.slice(tensor, start, size), *parameters]
        editor.added.append(_with(node, inputs, part, padding=VALID, fusedActivationFunction=NONE))
        if total and first + thickness >= weights.shape[axis]:
            editor.add("ADD", [total, part], node.output, options("Add", fusedActivationFunction=node.activation))
        else:
            total = editor.add("ADD", [total, part], Tensor(part.shape), options("Add")) if total else part


def _pad(editor: Editor, tensor: Tensor, amounts: list[tuple[int, int]], layers: tuple[str, ...]) -> Tensor:
    """Zeros above and below, then left and right."""
    sides = [(0, 0), *amounts, (0, 0)]
    shape = tuple(size + sum(pair) for size, pair in zip(tensor.shape, sides, strict=True))
    if shape == tensor.shape:
        return tensor
    editor.added.append(Node("PAD", [tensor, constant(sides, np.int32)], [Tensor(shape)], layers=layers))
    return editor.added[-1].output


def constant_along_rows(editor: Editor, node: Node) -> None:
    """A constant with a value for each of three colours is applied three values at a time. Make it a whole row."""
    if node.kind in ARITHMETIC and node.output.type == FLOAT and len(node.output.shape) == 4:
        (tensor, values), row = node.inputs, node.output.shape[2:]
        per_channel = values.data is not None and 1 < values.size == values.shape[-1] <= _FEW_CHANNELS
        if per_channel and tensor.shape == node.output.shape and row[0] > 1:
            editor.add(
                node.kind, [tensor, constant(np.broadcast_to(values.data.ravel(), row))], node.output, node.options
            )


def unit_clamp_as_relus(editor: Editor, node: Node) -> None:
    """RELU_0_TO_1 is not delegated, and needs TFLite 2.10."""
    if node.kind == "RELU_0_TO_1":
        editor.add("RELU", [editor.add("RELU_N1_TO_1", node.inputs, Tensor(node.output.shape))], node.output)


def subsampling_as_depthwise(editor: Editor, node: Node) -> None:
    """XNNPACK refuses a pool of one pixel with a stride, as in ResNetV2 and NASNet."""
    if node.kind in _POOLS and node.output.type == FLOAT and window(node) == (1, 1) != strides(node):
        height, width = strides(node)
        editor.depthwise(
            node.inputs[0], np.ones((1, 1, 1)), 0, node.output, node.activation, strideH=height, strideW=width
        )


def _is_pointwise(node: Node, step: int) -> bool:
    return _has_constant_weights(node, *_CONVOLUTIONS) and window(node) == (1, 1) and strides(node) == (step, step)


def _with(node: Node, inputs: list[Tensor], output: Tensor, **settings: int) -> Node:
    changed = replace(node, inputs=inputs, outputs=[output], options=copy.copy(node.options))
    for name, value in settings.items():
        setattr(changed.options, name, value)
    return changed


def stride_earlier(editor: Editor, node: Node) -> None:
    """Where only 1x1 convolutions of stride 2 read a residual sum, as in ResNet, compute just the quarter they read."""
    readers = editor.readers[node.output] if node.kind == "ADD" and node.output not in editor.graph.outputs else []
    if not readers or not all(_is_pointwise(reader, 2) and editor.may_edit(reader) for reader in readers):
        return
    if any(tensor.shape != node.output.shape for tensor in node.inputs):
        return
    if not any(editor.feeder(tensor, *_CONVOLUTIONS) for tensor in node.inputs):
        return
    inputs = [_subsampled(editor, tensor) for tensor in node.inputs]
    node.output.shape, node.output.signature = inputs[0].shape, None
    editor.added.append(_with(node, inputs, node.output))
    for reader in readers:
        reader.options.strideH = reader.options.strideW = 1


def _subsampled(editor: Editor, tensor: Tensor) -> Tensor:
    """Every second row and column of a tensor, by moving the stride into the convolutions that compute it."""
    batch, height, width, channels = tensor.shape
    small = Tensor((batch, (height + 1) // 2, (width + 1) // 2, channels))
    node = editor.feeder(tensor, *_CONVOLUTIONS)
    usable = node and _has_constant_weights(node, *_CONVOLUTIONS) and strides(node) == (1, 1)
    if not node or not usable or (node.options.dilationHFactor, node.options.dilationWFactor) != (1, 1):
        editor.depthwise(tensor, np.ones((1, 1, 1)), 0, small, strideH=2, strideW=2)
        return small
    source = node.inputs[0]
    if window(node) == (1, 1) and editor.feeder(source, *_CONVOLUTIONS):
        editor.added.append(_with(node, [_subsampled(editor, source), *node.inputs[1:]], small))
        return small
    if node.options.padding == SAME:  # it would pad differently at the new stride
        source = _pad(editor, source, [((side - 1) // 2, side // 2) for side in window(node)], node.layers)
    editor.added.append(_with(node, [source, *node.inputs[1:]], small, strideH=2, strideW=2, padding=VALID))
    return small


def pointwise_before_average(editor: Editor, node: Node) -> None:
    """An average and a 1x1 convolution commute. Inception's convolution leaves far fewer channels to average."""
    if node.kind != "CONV_2D" or not _is_pointwise(node, 1) or 2 * node.output.shape[3] > node.inputs[0].shape[3]:
        return
    pool = editor.feeder(node.inputs[0], "AVERAGE_POOL_2D")
    if pool and strides(pool) == (1, 1) and pool.options.padding == SAME and pool.activation == NONE:
        mixed = Tensor(node.output.shape)
        editor.added.append(_with(node, [pool.inputs[0], *node.inputs[1:]], mixed, fusedActivationFunction=NONE))
        editor.added.append(_with(pool, [mixed], node.output, fusedActivationFunction=node.activation or NONE))
