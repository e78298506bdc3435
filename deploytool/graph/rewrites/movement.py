"""Spell the ops that only move values with those that XNNPACK has: RESHAPE, SLICE and CONCATENATION."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deploytool.graph.ir import FLOAT, NONE, UINT8, Node, Tensor, options
from deploytool.graph.precision import floats
from deploytool.graph.rewrites.editor import Editor, numbers

MAX_JOINED = 4  # inputs of a CONCATENATION, and outputs of a SPLIT, in the delegates that phones have
_MAX_COPIES = 16
_THIN = 16  # channels; with more, the built-in resize, which copies a pixel at a time, is as quick
_KEEPING_VALUES = ("RESHAPE", "TRANSPOSE", "SLICE", "PAD", "CONCATENATION", "REDUCE_MIN", "REDUCE_MAX", "MAX_POOL_2D")


def _join(editor: Editor, parts: Sequence[Tensor], axis: int, output: Tensor) -> Tensor:
    while len(parts) > MAX_JOINED:
        groups = [parts[start : start + MAX_JOINED] for start in range(0, len(parts), MAX_JOINED)]
        parts = [_join(editor, group, axis, _joined(group, axis)) if len(group) > 1 else group[0] for group in groups]
    return editor.add("CONCATENATION", parts, output, options("Concatenation", axis=axis))


def _joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Tensor(tuple(shape))


def _moves_floats(node: Node, *kinds: str) -> bool:
    return node.kind in kinds and node.output.type == FLOAT


def _tile(editor: Editor, tensor: Tensor, copies: Sequence[int]) -> Tensor:
    """The result has the right values in the right order, but not yet the right shape."""
    shape = list(tensor.shape)
    for axis in reversed([axis for axis, count in enumerate(copies) if count > 1]):
        rows = editor.reshape(tensor, (math.prod(shape[:axis]), math.prod(shape[axis:])))
        parts = [rows] * copies[axis]
        tensor = _join(editor, parts, 1, _joined(parts, 1))
        shape[axis] *= copies[axis]
    return tensor


def tile_as_concatenation(editor: Editor, node: Node) -> None:
    """Keras's UpSampling layers become TILE, whose kernel is slow."""
    if _moves_floats(node, "TILE") and (copies := numbers(node.inputs[1])) and 1 < max(copies) <= _MAX_COPIES:
        editor.reshape(_tile(editor, node.inputs[0], copies), node.output)


def nearest_as_concatenation(editor: Editor, node: Node) -> None:
    """Enlarging by a power of two, as Keras 2's UpSampling2D does, repeats each pixel."""
    if not _moves_floats(node, "RESIZE_NEAREST_NEIGHBOR") or node.options.alignCorners:
        return
    batch, height, width, channels = node.inputs[0].shape
    (down, spare_rows), (across, spare_columns) = map(divmod, node.output.shape[1:3], (height, width), strict=True)
    is_whole = not spare_rows and not spare_columns and {down, across} <= {1, 2, 4, 8}
    if is_whole and down * across > 1 and channels <= _THIN:
        pixels = editor.reshape(node.inputs[0], (batch * height, 1, width, 1, channels))
        editor.reshape(_tile(editor, pixels, (1, down, 1, across, 1)), node.output)


def pack_as_concatenation(editor: Editor, node: Node) -> None:
    if _moves_floats(node, "PACK") and len(node.inputs) > 1:
        axis = node.options.axis % len(node.output.shape)
        shape = (*node.output.shape[:axis], 1, *node.output.shape[axis + 1 :])
        _join(editor, [editor.reshape(tensor, shape) for tensor in node.inputs], axis, node.output)


def narrow_concatenation(editor: Editor, node: Node) -> None:
    # Today's delegate takes five inputs, and splitting those would only add a copy.
    if _moves_floats(node, "CONCATENATION") and len(node.inputs) > MAX_JOINED + 1 and node.activation == NONE:
        _join(editor, node.inputs, node.options.axis % len(node.output.shape), node.output)


def _cut(editor: Editor, tensor: Tensor, start: Sequence[int], size: Sequence[int], output: Tensor) -> None:
    if tuple(size) == output.shape:
        editor.slice(tensor, start, size, output)
    else:
        editor.reshape(editor.slice(tensor, start, size), output)


def cuts_as_slices(editor: Editor, node: Node) -> None:
    """UNPACK, SPLIT_V, a wide SPLIT, and a STRIDED_SLICE that drops an axis."""
    if not _moves_floats(node, "UNPACK", "SPLIT", "SPLIT_V", "STRIDED_SLICE"):
        return
    tensor = node.inputs[node.kind == "SPLIT"]
    rank = len(tensor.shape)
    if rank > 4 or tensor.data is not None:
        return
    if node.kind == "STRIDED_SLICE":
        _dropping_slice(editor, node)
        return
    given = [node.options.axis] if node.kind == "UNPACK" else numbers(node.inputs[0 if node.kind == "SPLIT" else 2])
    if not given or (node.kind == "SPLIT" and len(node.outputs) <= MAX_JOINED):
        return
    axis, start, size = given[0] % rank, [0] * rank, list(tensor.shape)
    for output in node.outputs:
        size[axis] = 1 if node.kind == "UNPACK" else output.shape[axis]
        _cut(editor, tensor, start, size, output)
        start[axis] += size[axis]


def _dropping_slice(editor: Editor, node: Node) -> None:
    tensor, masks = node.inputs[0], node.options
    begins, ends, strides = (numbers(index) for index in node.inputs[1:])
    if not masks.shrinkAxisMask or masks.ellipsisMask or masks.newAxisMask or masks.offset:
        return
    if not begins or not ends or strides != [1] * len(tensor.shape):
        return
    spans = []
    for axis, side in enumerate(tensor.shape):
        begin = None if masks.beginMask >> axis & 1 else begins[axis]
        span = range(side)[begin : None if masks.endMask >> axis & 1 else ends[axis]]
        spans.append(range(side)[begin:][:1] if masks.shrinkAxisMask >> axis & 1 else span)
    _cut(editor, tensor, [span.start for span in spans], [len(span) for span in spans], node.output)


def plain_reshape(editor: Editor, node: Node) -> None:
    """SQUEEZE and EXPAND_DIMS become RESHAPE, and a chain of them becomes one."""
    kinds = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
    if _moves_floats(node, *kinds):
        earlier = editor.feeder(node.inputs[0], *kinds)
        if earlier or node.kind != "RESHAPE":
            editor.reshape((earlier or node).inputs[0], node.output)


def cast_as_dequantize(editor: Editor, node: Node) -> None:
    """Bytes are a quantised tensor with a step of 1, and DEQUANTIZE, unlike CAST, is delegated."""
    if not _moves_floats(node, "CAST") or (tensor := node.inputs[0]).type != UINT8:
        return
    only_cast = all(reader.kind == "CAST" for reader in editor.readers[tensor]) and tensor not in editor.graph.outputs
    if tensor in editor.graph.inputs and only_cast:
        tensor.scale = np.ones(1, np.float32)
        editor.add("DEQUANTIZE", [tensor], node.output)


def move_bytes(editor: Editor, node: Node) -> None:
    """Pixels stay bytes, a quarter of the size, for as long as ops only move or compare them."""
    if not _moves_floats(node, *_KEEPING_VALUES) or node.activation:
        return
    casts = [editor.writers.get(tensor) for tensor in floats(node.inputs)]
    sources = {cast.output: cast.inputs[0] for cast in casts if cast and cast.kind == "DEQUANTIZE"}
    if sources.keys() == set(floats(node.inputs)) and all(t.type == UINT8 and t.scale == 1 for t in sources.values()):
        result = Tensor(node.output.shape, UINT8, scale=np.ones(1, np.float32))
        editor.added.append(replace(node, inputs=[sources.get(t, t) for t in node.inputs], outputs=[result]))
        editor.add("DEQUANTIZE", [result], node.output)
