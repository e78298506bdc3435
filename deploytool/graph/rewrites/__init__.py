"""Rewrites that keep a graph inside XNNPACK, or spare it work. Each computes what the ops that it replaces did.

The three functions edit a graph in place, and return the names of the rules that applied.
"""

from collections.abc import Collection

from deploytool.graph.ir import Graph
from deploytool.graph.rewrites import arithmetic, for_int8, movement
from deploytool.graph.rewrites.editor import apply

ANY_PRECISION = (
    arithmetic.groups_as_depthwise,
    arithmetic.split_wide_depthwise,
    arithmetic.constant_along_rows,
    arithmetic.unit_clamp_as_relus,
    arithmetic.subsampling_as_depthwise,
    arithmetic.stride_earlier,
    arithmetic.pointwise_before_average,
    movement.tile_as_concatenation,
    movement.nearest_as_concatenation,
    movement.pack_as_concatenation,
    movement.narrow_concatenation,
    movement.cuts_as_slices,
    movement.plain_reshape,
    movement.cast_as_dequantize,
    movement.move_bytes,
)
BEFORE_INT8 = (
    for_int8.negation_as_product,
    for_int8.scale_and_shift_as_depthwise,
    for_int8.average_as_depthwise,
    for_int8.uneven_dense_as_convolution,
)
AFTER_INT8 = (for_int8.hard_swish_as_gate, for_int8.relu_by_saturation)


def for_any_precision(graph: Graph) -> list[str]:
    return apply(graph, ANY_PRECISION)


def before_int8(graph: Graph, keep_float: Collection[str]) -> list[str]:
    """For a float graph whose tensors have ranges."""
    return apply(graph, BEFORE_INT8, spare=keep_float)


def after_int8(graph: Graph) -> list[str]:
    return apply(graph, AFTER_INT8)
