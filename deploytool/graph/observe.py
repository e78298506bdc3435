"""Run a graph to see inside it: the range of each tensor, and the error that rounding adds in each op."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from deploytool.graph import ir
from deploytool.graph.ir import FLOAT, INT8, Graph, Node, Tensor
from deploytool.graph.precision import floats

Sample = Sequence[np.ndarray]


class Program:
    """A file on this machine's LiteRT. Takes and returns real values, whatever the types at its edges."""

    def __init__(self, content: bytes) -> None:
        self.interpreter = Interpreter(model_content=content, num_threads=1)
        self.interpreter.allocate_tensors()
        self.inputs = self.interpreter.get_input_details()
        self.outputs = self.interpreter.get_output_details()

    def encode(self, sample: Sample) -> list[np.ndarray]:
        encoded = []
        for value, detail in zip(sample, self.inputs, strict=True):
            scale, zero = detail["quantization"]
            if scale and value.dtype != detail["dtype"]:
                limits = np.iinfo(detail["dtype"])
                value = np.clip(np.rint(value / scale) + zero, limits.min, limits.max)
            encoded.append(np.asarray(value, detail["dtype"]))
        return encoded

    def __call__(self, sample: Sample) -> list[np.ndarray]:
        for value, detail in zip(self.encode(sample), self.inputs, strict=True):
            self.interpreter.set_tensor(detail["index"], value)
        self.interpreter.invoke()
        results = []
        for detail in self.outputs:
            value, (scale, zero) = self.interpreter.get_tensor(detail["index"]), detail["quantization"]
            results.append((value.astype(np.float32) - zero) * scale if scale else value)
        return results


def _reduce(kind: str, tensor: Tensor) -> Node:
    """Reducing inside the graph spares the memory and time of handing every tensor back."""
    axes = ir.constant(np.arange(len(tensor.shape)), np.int32)
    return Node(kind, [tensor, axes], [Tensor(())], ir.options("Reducer"))


def activations(graph: Graph) -> list[Tensor]:
    return [t for t in floats(graph.tensors()) if t.data is None and not t.variable and t.size]


def _held_to_learned_ranges(nodes: list[Node]) -> list[Node]:
    """The int8 file will clip there, so what lies beyond must not stretch the ranges that follow."""
    clipped: dict[Tensor, Tensor] = {}
    result: list[Node] = []
    for node in nodes:
        for tensor in node.inputs:
            if tensor.learned and tensor.range and tensor not in clipped:
                floored, clipped[tensor] = (Tensor(tensor.shape, signature=tensor.signature) for _ in range(2))
                result.append(Node("MAXIMUM", [tensor, ir.constant(tensor.range[0])], [floored]))
                result.append(Node("MINIMUM", [floored, ir.constant(tensor.range[1])], [clipped[tensor]]))
        result.append(replace(node, inputs=[clipped.get(tensor, tensor) for tensor in node.inputs]))
    return result


def ranges(graph: Graph, samples: Iterable[Sample]) -> np.ndarray:
    """The least and greatest value of each of `activations(graph)`."""
    probes = {tensor: [_reduce("REDUCE_MIN", tensor), _reduce("REDUCE_MAX", tensor)] for tensor in activations(graph)}
    nodes = [probe for tensor in graph.inputs for probe in probes.get(tensor, [])]
    for node in graph.nodes:
        nodes += [node, *(probe for tensor in node.outputs for probe in probes.get(tensor, []))]
    nodes = _held_to_learned_ranges(nodes)
    outputs = [probe.output for pair in probes.values() for probe in pair]
    seen = np.tile([np.inf, -np.inf], (len(probes), 1))
    if not probes:
        return seen
    program = Program(ir.write(replace(graph, nodes=nodes, outputs=outputs + graph.outputs, output_names=[])))
    for sample in samples:
        ends = np.reshape(program(sample)[: len(outputs)], (-1, 2))
        seen = np.stack([np.minimum(seen[:, 0], ends[:, 0]), np.maximum(seen[:, 1], ends[:, 1])], axis=1)
    return seen


def rounding_errors(
    graph: Graph, rounded: Graph, twins: dict[Tensor, Tensor], samples: Iterable[Sample]
) -> dict[Node, float]:
    """Each int8 op's own error: the RMS difference from float over the float RMS, when both get exact inputs."""
    trials: dict[Tensor, list[Node]] = {}
    sums: dict[Node, list[Tensor]] = {}
    for node in rounded.nodes:
        if node.kind == "QUANTIZE" or not node.outputs or node.output.type != INT8 or node.output not in twins:
            continue
        exact = twins[node.output]
        inputs = [replace(tensor) if tensor in twins else tensor for tensor in node.inputs]
        steps = [Node("QUANTIZE", [twins[t]], [own]) for t, own in zip(node.inputs, inputs, strict=True) if t in twins]
        result, difference, square = (Tensor(exact.shape, FLOAT, signature=exact.signature) for _ in range(3))
        error, power = _reduce("MEAN", difference), _reduce("MEAN", square)
        trials[exact] = [
            *steps,
            replace(node, inputs=inputs),
            Node("DEQUANTIZE", [node.output], [result]),
            Node("SQUARED_DIFFERENCE", [result, exact], [difference]),
            error,
            Node("SQUARE", [exact], [square]),
            power,
        ]
        sums[node] = [error.output, power.output]
    if not sums:
        return {}
    nodes = [step for node in graph.nodes for step in (node, *(s for t in node.outputs for s in trials.get(t, [])))]
    outputs = [tensor for pair in sums.values() for tensor in pair]
    program = Program(ir.write(replace(graph, nodes=nodes, outputs=outputs + graph.outputs, output_names=[])))
    totals = np.sum([program(sample)[: len(outputs)] for sample in samples], axis=0, dtype=np.float64).reshape(-1, 2)
    return {node: float(np.sqrt(e / p)) if p else 0.0 for node, (e, p) in zip(sums, totals, strict=True)}
