"""Cut a .tflite file into small files that each run one layer."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.graph import ir
from deploytool.graph.costs import static_tensors
from deploytool.graph.file import byte_size, is_constant, load, op_name
from deploytool.graph.layers import op_layers

_CALLS_SUBGRAPHS = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE")
# Sizes, indices and handles: a made-up value in place of one of these would not be valid.
_NEVER_CUT = {schema.TensorType.INT32, schema.TensorType.INT64, schema.TensorType.RESOURCE, schema.TensorType.VARIANT}


def slice_nodes(model: schema.ModelT, keras_layers: Sequence[str]) -> list[list[int]]:
    """Sets of nodes to time together: a layer's connected ops, padding with its reader, and what may not be cut."""
    graph, static = model.subgraphs[0], static_tensors(model)
    layers = op_layers(model, keras_layers)
    groups: dict[int, list[int]] = {}
    group_of: dict[int, list[int]] = {}  # by output tensor
    source: dict[int, int] = {}
    for node, op in enumerate(graph.operators):
        if op.outputs and static.keys() >= set(op.outputs):
            continue
        group = [node]
        for tensor in op.inputs:
            if tensor not in source or group_of[tensor] is group:
                continue
            before = source[tensor]
            same_layer = layers[node] and set(layers[node]) <= set(layers[before])
            padding = op_name(model, graph.operators[before]) == "PAD" and "CONV" in op_name(model, op)
            if same_layer or padding or graph.tensors[tensor].type in _NEVER_CUT:
                joined = groups.pop(id(group_of[tensor]))
                group += joined
                group_of.update({t: group for member in joined for t in graph.operators[member].outputs})
        groups[id(group)] = group
        group_of.update(dict.fromkeys(op.outputs, group))
        source.update(dict.fromkeys(op.outputs, node))
    return sorted(sorted(group) for group in groups.values())


class Cutter:
    def __init__(self, model: schema.ModelT) -> None:
        self._model, self._graph = model, model.subgraphs[0]
        static = static_tensors(model)
        self._unpacked_by = {t: n for n, op in enumerate(self._graph.operators) for t in op.outputs if t in static}
        self._readers: dict[int, set[int]] = {t: {-1} for t in self._graph.outputs}
        for node, op in enumerate(self._graph.operators):
            for tensor in op.inputs:
                self._readers.setdefault(tensor, set()).add(node)

    def cut(self, nodes: Sequence[int]) -> schema.ModelT:
        """A model of these nodes alone, with no names. It shares weights with the original."""
        model, graph = self._model, self._graph
        needed = {self._unpacked_by[t] for n in nodes for t in graph.operators[n].inputs if t in self._unpacked_by}
        operators = [copy.copy(graph.operators[n]) for n in sorted({*needed, *nodes})]
        made = {t for op in operators for t in op.outputs}
        inputs = [
            t
            for t in dict.fromkeys(t for op in operators for t in op.inputs)
            if t >= 0 and t not in made and not is_constant(model, graph.tensors[t]) and not graph.tensors[t].isVariable
        ]
        inside = set(nodes)
        outputs = [t for n in nodes for t in graph.operators[n].outputs if not self._readers.get(t, {-1}) <= inside]
        main = schema.SubGraphT(tensors=graph.tensors, inputs=inputs, outputs=outputs, operators=operators)
        called = model.subgraphs[1:] if any(op_name(model, op) in _CALLS_SUBGRAPHS for op in operators) else []
        return _compact(model, [main, *called])


def _compact(model: schema.ModelT, graphs: list[schema.SubGraphT]) -> schema.ModelT:
    """A model of these graphs, with only the tensors, buffers and op codes that they use."""
    buffers, codes, compacted = {0: 0}, dict[int, int](), []
    for graph in graphs:
        index = {-1: -1}

        def renumber(tensors: Sequence[int] | None, index: dict[int, int] = index) -> list[int]:
            return [index.setdefault(int(t), len(index) - 1) for t in ([] if tensors is None else tensors)]

        new = schema.SubGraphT(inputs=renumber(graph.inputs), operators=[copy.copy(op) for op in graph.operators])
        for op in new.operators:
            op.inputs, op.outputs, op.intermediates = map(renumber, (op.inputs, op.outputs, op.intermediates))
            op.opcodeIndex, op.debugMetadataIndex = codes.setdefault(op.opcodeIndex, len(codes)), -1
        new.outputs = renumber(graph.outputs)
        new.tensors = [copy.copy(graph.tensors[old]) for old in index if old >= 0]
        for number, tensor in enumerate(new.tensors):
            tensor.buffer = buffers.setdefault(tensor.buffer, len(buffers)) if is_constant(model, tensor) else 0
            tensor.name = b"t%d" % number
            if graph is graphs[0]:
                tensor.shapeSignature = None
        compacted.append(new)
    return schema.ModelT(
        version=model.version,
        operatorCodes=[model.operatorCodes[old] for old in codes],
        subgraphs=compacted,
        buffers=[schema.BufferT(), *(model.buffers[old] for old in buffers if old)],
    )


def repeated(model: schema.ModelT, copies: int, *, share_inputs: bool) -> schema.ModelT:
    """The main graph several times, side by side. The file stores its weights once, but a runtime unpacks each copy."""
    graph = model.subgraphs[0]
    shared = {-1, *(graph.inputs if share_inputs else ())}
    many = schema.SubGraphT(tensors=graph.tensors * copies, inputs=[], outputs=[], operators=[])
    for offset in range(0, len(many.tensors), len(graph.tensors)):

        def moved(tensors: Sequence[int], offset: int = offset) -> list[int]:
            return [tensor if tensor in shared else tensor + offset for tensor in tensors]

        many.inputs += [tensor for tensor in moved(graph.inputs) if tensor >= offset]
        many.outputs += moved(graph.outputs)
        for op in map(copy.copy, graph.operators):
            op.inputs, op.outputs, op.intermediates = map(moved, (op.inputs, op.outputs, op.intermediates))
            many.operators.append(op)
    return _compact(model, [many, *model.subgraphs[1:]])


def workload(model: schema.ModelT) -> str:
    """Equal for two slices that differ only in the values of their weights, and so take the same time."""
    return repr(
        [
            (
                [
                    (op_name(model, op), op.inputs, op.outputs, _options(op), _scales(graph, op))
                    for op in graph.operators
                ],
                [(t.shape, t.type, _integers(model, t)) for t in graph.tensors],
                graph.outputs,
            )
            for graph in model.subgraphs
        ]
    )


def _options(op: schema.OperatorT) -> object:
    return [vars(options) for options in (op.builtinOptions, op.builtinOptions2) if options], op.customOptions


def _scales(graph: schema.SubGraphT, op: schema.OperatorT) -> list[float]:
    """XNNPACK declines an elementwise op whose scales are far apart, which makes it many times slower."""
    roundings = (graph.tensors[t].quantization for t in op.inputs + op.outputs if t >= 0 and len(op.inputs) < 3)
    return [float(rounding.scale[0]) for rounding in roundings if rounding and rounding.scale is not None]


def _integers(model: schema.ModelT, tensor: schema.TensorT) -> bytes | None:
    """Axes, permutations and sizes change the work; a quantised bias does not."""
    quantised = tensor.quantization is not None and tensor.quantization.scale is not None
    if tensor.type in _NEVER_CUT and not quantised and is_constant(model, tensor):
        return bytes(np.asarray(model.buffers[tensor.buffer].data))
    return None


def edge_bytes(model: schema.ModelT) -> int:
    graph = model.subgraphs[0]
    return sum(byte_size(graph.tensors[t]) for t in graph.inputs + graph.outputs)


def doubling(elements: int, steps: int) -> schema.ModelT:
    """A model that adds a tensor to itself `steps` times: nearly all that it costs is the call."""
    shape = (1, max(elements // 512, 1), min(max(elements // 8, 1), 64), 8)
    tensors = [ir.Tensor(shape) for _ in range(steps + 1)]
    nodes = [ir.Node("ADD", [before, before], [after], ir.options("Add")) for before, after in pairwise(tensors)]
    return load(ir.write(ir.Graph(nodes, tensors[:1], tensors[-1:])))
