"""Which nodes of a graph compute in int8."""

from collections.abc import Collection

import numpy as np

from deploytool.graph.ir import ABSENT, FLOAT, Graph, Node, Tensor

# Ops with weights as their second input, and the axis of those weights' output channels.
WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "TRANSPOSE_CONV": 0, "FULLY_CONNECTED": 0}
# Ops whose int8 inputs and outputs share one scale.
SAME_SCALE = {
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK"),
    *("CONCATENATION", "PACK", "PAD", "PADV2", "MIRROR_PAD", "GATHER", "TILE", "BROADCAST_TO", "REVERSE_V2"),
    *("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "MAXIMUM", "MINIMUM"),
    *("MAX_POOL_2D", "AVERAGE_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REDUCE_MAX", "REDUCE_MIN"),
}
# Ops whose int8 kernels dictate the output's scale and zero point.
FIXED = {
    "LOGISTIC": (1 / 256, -128),
    "SOFTMAX": (1 / 256, -128),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (1 / 16, 127),
}
ARITHMETIC = {"ADD", "SUB", "MUL"}
# XNNPACK runs these in float only, or not at all, and their built-in int8 kernels are slow or coarse.
BETTER_IN_FLOAT = {"SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "GELU", "RSQRT", "SQUARED_DIFFERENCE", "ABS"}
BETTER_IN_FLOAT |= {"AVERAGE_POOL_2D", "MAXIMUM", "MINIMUM", "PRELU"}
_RESCALING = {"MEAN", "SUM", "RELU", "RELU6", "RELU_N1_TO_1", "LEAKY_RELU", "PRELU", "ELU", "HARD_SWISH"}
_HEAVY = {*WEIGHTED, "BATCH_MATMUL"}
_INT8_KERNELS = {*_HEAVY, *SAME_SCALE, *FIXED, *ARITHMETIC, *BETTER_IN_FLOAT, *_RESCALING}
_UNLIKE = 8
_MASKING = 1e8  # values this large stand for infinity, as in attention masks, and would leave no steps for the rest


def span(tensor: Tensor) -> tuple[float, float] | None:
    """The tensor's range, widened to hold zero, which padding needs."""
    known = (np.min(tensor.data), np.max(tensor.data)) if tensor.data is not None else tensor.range
    return known and (min(float(known[0]), 0.0), max(float(known[1]), 0.0))


def floats(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.type == FLOAT]


def _has_int8_kernel(node: Node) -> bool:
    if node.kind not in _INT8_KERNELS or node.output.type != FLOAT:
        return False
    if node.kind in WEIGHTED:
        if any(tensor.data is None and tensor is not ABSENT for tensor in (node.inputs[1], *bias_of(node))):
            return False
        values = [tensor for tensor in floats(node.inputs + node.outputs) if tensor.data is None]
    else:
        values = floats(node.inputs + node.outputs)
    return all((ends := span(tensor)) and -ends[0] < _MASKING > ends[1] for tensor in values)


def bias_of(node: Node) -> list[Tensor]:
    """The bias of an op in WEIGHTED, or nothing."""
    return [tensor for tensor in node.inputs[3 if node.kind == "TRANSPOSE_CONV" else 2 :] if tensor is not ABSENT]


def _feature_scaling(graph: Graph) -> set[Node]:
    """The ops that bring an input's features to like sizes. Rounded before that, the small ones would be lost."""
    scaled, steps, uneven = set(graph.inputs), set(), False
    for node in graph.nodes:
        if node.kind in ARITHMETIC and node.inputs[0] in scaled and node.inputs[1].data is not None:
            scaled.add(node.output)
            steps.add(node)
            factors = np.abs(node.inputs[1].data)
            uneven = uneven or (node.kind == "MUL" and factors.max() > _UNLIKE * factors.min())
    return steps if uneven else set()


def int8_nodes(graph: Graph, keep_float: Collection[str], everything: bool) -> set[Node]:
    """With `everything`, each op that has an int8 kernel; else not those that are quicker and finer in float."""
    readers, writers = graph.readers(), graph.writers()
    chosen = {node for node in graph.nodes if _has_int8_kernel(node)}
    if not everything:
        chosen -= {node for node in chosen if node.kind in BETTER_IN_FLOAT}
        chosen -= _feature_scaling(graph)
        # Layer normalisation and the like: going back and forth inside one layer costs more than it saves.
        unable = [n for n in graph.nodes if n not in chosen and floats(n.inputs) and floats(n.outputs)]
        mixed = {layer for node in unable for layer in node.layers[-1:]}
        light = {node for node in chosen if node.kind not in _HEAVY and node.kind not in SAME_SCALE}
        chosen -= {node for node in light if mixed.intersection(node.layers[-1:])}
        # Nor is a sum worth rounding on its way into float, unless it finishes a convolution.
        heavy = {node.layers for node in chosen if node.kind in _HEAVY and node.layers}
        for node in reversed(graph.nodes):
            following = readers[node.output] if node.kind in ARITHMETIC and node.layers not in heavy else []
            if following and chosen.isdisjoint(following):
                chosen.discard(node)
    chosen -= {node for node in chosen if not set(node.layers).isdisjoint(keep_float)}

    # Moving values about is no reason to round them: it follows the ops on either side.
    movers = [node for node in graph.nodes if node in chosen and node.kind in SAME_SCALE]
    chosen -= set(movers)
    for node in reversed(movers):
        following = [reader for tensor in node.outputs for reader in readers[tensor]]
        if not following or chosen.issuperset(following):
            chosen.add(node)
    for node in movers:
        if all(tensor.data is not None or writers.get(tensor) in chosen for tensor in floats(node.inputs)):
            chosen.add(node)
    return chosen
