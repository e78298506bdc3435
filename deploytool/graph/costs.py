"""Work and memory that follow from a graph's shapes. Nothing here is measured."""

from itertools import accumulate
from math import prod
from typing import NamedTuple

from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.file import byte_size, is_constant, op_name


class OpCost(NamedTuple):
    macs: int
    weight_bytes: int  # shared weights count at their first use
    activation_bytes: int
    live_bytes: int  # all activations that are needed while the op runs


def static_tensors(model: schema.ModelT) -> dict[int, int]:
    """Each tensor that is known before any input arrives, with the stored constant that it unpacks."""
    graph = model.subgraphs[0]
    static = {index: index for index, tensor in enumerate(graph.tensors) if is_constant(model, tensor)}
    for op in graph.operators:
        if op_name(model, op) in ("DEQUANTIZE", "DENSIFY") and op.inputs[0] in static:
            static[op.outputs[0]] = static[op.inputs[0]]
    return static


def op_costs(model: schema.ModelT) -> list[OpCost]:
    graph, static = model.subgraphs[0], static_tensors(model)
    count = len(graph.operators)
    born = dict.fromkeys(graph.inputs, 0)
    last_use = {}
    for index, op in enumerate(graph.operators):
        born.update({t: index for t in op.outputs if t not in static})
        last_use.update(dict.fromkeys(op.inputs, index))
    last_use.update(dict.fromkeys(graph.outputs, count - 1))
    change = [0] * (count + 1)
    for tensor, start in born.items():
        change[start] += byte_size(graph.tensors[tensor])
        change[min(last_use.get(tensor, start) + 1, count)] -= byte_size(graph.tensors[tensor])

    costs, counted = [], set[int]()
    for op, live in zip(graph.operators, accumulate(change), strict=False):
        outputs = [graph.tensors[t] for t in op.outputs if t not in static]
        stored = [graph.tensors[static[t]] for t in op.inputs if t in static and outputs]
        weights = {tensor.buffer: byte_size(tensor) for tensor in stored if tensor.buffer not in counted}
        counted.update(weights)
        costs.append(OpCost(_macs(model, op), sum(weights.values()), sum(map(byte_size, outputs)), live))
    return costs


def _macs(model: schema.ModelT, op: schema.OperatorT) -> int:
    """Multiply-adds of convolutions and matrix products; other ops count as none."""
    tensors = model.subgraphs[0].tensors
    shapes: list[list[int]] = [*(tensors[t].shape if t >= 0 else [] for t in op.inputs), [], [], []]
    outputs = prod(tensors[op.outputs[0]].shape) if op.outputs else 0
    match op_name(model, op):
        case "CONV_2D" | "FULLY_CONNECTED":
            return int(outputs * prod(shapes[1][1:]))
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return int(outputs * prod(shapes[1][:-1]))
        case "TRANSPOSE_CONV":
            return int(prod(shapes[2]) * prod(shapes[1][:-1]))
        case "BATCH_MATMUL" if len(shapes[0]) > 1:
            return int(outputs * shapes[0][-2 if op.builtinOptions and op.builtinOptions.adjX else -1])
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return int(prod(shapes[0][:2]) * sum(prod(weights) for weights in shapes[1:9] if weights))
    return 0
