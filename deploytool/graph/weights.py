"""The variants that shrink only the weights, and so need no calibration. Both edit the graph in place."""

from dataclasses import replace

import numpy as np

from deploytool.graph.ir import FLOAT, Graph, Node, Tensor, constant
from deploytool.graph.precision import WEIGHTED
from deploytool.graph.quantize import round_weights

_WORTH_SHRINKING = 1024  # weights in one tensor


def _is_weight(tensor: Tensor) -> bool:
    return tensor.type == FLOAT and tensor.data is not None


def to_fp16(graph: Graph) -> None:
    """Store weights as float16, which the runtime expands when it loads them."""
    for part in (graph, *graph.bodies):
        nodes: list[Node] = []
        expanded = set()
        for node in part.nodes:
            for tensor in node.inputs:
                worthwhile = node.kind in WEIGHTED or tensor.size >= _WORTH_SHRINKING
                if _is_weight(tensor) and worthwhile and np.abs(tensor.data).max() <= np.finfo(np.float16).max:
                    expanded.add(tensor)
        for node in part.nodes:
            for tensor in node.inputs:
                if tensor in expanded and tensor.data is not None:
                    nodes.append(Node("DEQUANTIZE", [constant(tensor.data, np.float16)], [tensor], layers=node.layers))
                    tensor.data = None
            nodes.append(node)
        part.nodes = nodes


def to_dynamic(graph: Graph) -> None:
    """Store large weights as int8. The runtime then rounds those ops' inputs afresh in each run."""
    for part in (graph, *graph.bodies):
        nodes = []
        for node in part.nodes:
            nodes.append(node)
            slot = {"CONV_2D": 1, "FULLY_CONNECTED": 1, "GATHER": 0}.get(node.kind)
            if slot is None or not _is_weight(weights := node.inputs[slot]) or weights.size < _WORTH_SHRINKING:
                continue
            if node.kind == "CONV_2D" and weights.shape[3] != node.inputs[0].shape[3]:
                continue  # grouped: not every runtime has the mixed kernel
            node.inputs[slot] = round_weights(weights, 0 if node.kind == "CONV_2D" else None)
            if node.kind == "FULLY_CONNECTED":
                node.options.asymmetricQuantizeInputs = True
            elif node.kind == "GATHER":
                rows = replace(node.inputs[0], shape=node.output.shape, signature=node.output.signature, data=None)
                nodes.append(Node("DEQUANTIZE", [rows], node.outputs, layers=node.layers))
                node.outputs = [rows]
        part.nodes = nodes
