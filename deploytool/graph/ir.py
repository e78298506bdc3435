"""A graph that is easy to edit: nodes point at tensors, and each node knows the Keras layers that it computes."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.graph import file, versions

FLOAT, INT8, UINT8, INT32 = (getattr(schema.TensorType, name) for name in ("FLOAT32", "INT8", "UINT8", "INT32"))
TYPES = {dtype: code for code, dtype in file.DTYPES.items()}
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)  # fused activations
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    type: int = FLOAT
    data: Any = None  # an array, for a constant
    scale: Any = None  # float32 array: one value, or one for each slice along `axis`
    zero: int = 0
    axis: int = 0
    range: tuple[float, float] | None = None  # the values that a float tensor takes
    learned: bool = False  # training chose `range`
    name: str = ""
    signature: Any = None  # the shape, with -1 for sides that are known only at run time
    variable: bool = False

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def static(self) -> bool:
        return self.signature is None or -1 not in self.signature

    def real(self) -> np.ndarray:
        """A constant's values, with quantisation undone."""
        if self.scale is None:
            return np.asarray(self.data)
        along = [-1 if axis == self.axis else 1 for axis in range(len(self.shape))]
        return np.asarray((self.data.astype(np.float32) - np.float32(self.zero)) * self.scale.reshape(along))


ABSENT = Tensor((), type=-1)  # an optional input that is left out


@dataclass(eq=False)
class Node:
    kind: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    options: Any = None
    layers: tuple[str, ...] = ()
    version: int = 1  # at least; `versions.needed` raises it
    original: Any = None  # the operator as read, for the fields that nothing here edits

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def activation(self) -> int | None:
        """None where the op cannot fuse one."""
        return getattr(self.options, "fusedActivationFunction", None)


@dataclass(eq=False)
class Graph:
    nodes: list[Node]
    inputs: list[Tensor]
    outputs: list[Tensor]
    input_names: list[str] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    bodies: list[Graph] = field(default_factory=list)  # of WHILE and IF: subgraphs 1, 2...

    def readers(self) -> dict[Tensor, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for tensor in dict.fromkeys(node.inputs):
                found[tensor].append(node)
        return found

    def writers(self) -> dict[Tensor, Node]:
        return {tensor: node for node in self.nodes for tensor in node.outputs}

    def tensors(self) -> list[Tensor]:
        used = (tensor for node in self.nodes for tensor in (*node.inputs, *node.outputs))
        return [tensor for tensor in dict.fromkeys((*self.inputs, *used, *self.outputs)) if tensor is not ABSENT]

    def copy(self) -> Graph:
        """A graph to edit freely. Arrays are shared, so replace them and never write into them."""
        twin = {tensor: copy.copy(tensor) for tensor in self.tensors()} | {ABSENT: ABSENT}
        nodes = [copy.copy(node) for node in self.nodes]
        for node in nodes:
            node.inputs, node.outputs = [twin[t] for t in node.inputs], [twin[t] for t in node.outputs]
            node.options = copy.copy(node.options)
        inputs, outputs = [twin[t] for t in self.inputs], [twin[t] for t in self.outputs]
        return Graph(nodes, inputs, outputs, self.input_names, self.output_names, [g.copy() for g in self.bodies])


def constant(values: Any, dtype: Any = np.float32) -> Tensor:
    data = np.asarray(values, dtype)
    return Tensor(data.shape, TYPES[data.dtype], data)


def options(name: str, **values: Any) -> Any:
    """options("Add", fusedActivationFunction=RELU)"""
    return getattr(schema, f"{name}OptionsT")(**values)


def merge_layers(*nodes: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(layer for node in nodes for layer in node.layers))


def read(source: bytes | schema.ModelT) -> Graph:
    """Read a file that the converter or `write` made."""
    model = file.load(source) if isinstance(source, bytes) else source
    graph, *bodies = (_read_graph(model, subgraph) for subgraph in model.subgraphs)
    graph.bodies = bodies
    for signature in model.signatureDefs or []:
        graph.input_names = [entry.name.decode() for entry in signature.inputs]
        graph.output_names = [entry.name.decode() for entry in signature.outputs]
    return graph


def _read_graph(model: schema.ModelT, subgraph: schema.SubGraphT) -> Graph:
    tensors = [*(_read_tensor(model, tensor) for tensor in subgraph.tensors), ABSENT]  # index -1 is an absent input
    nodes = []
    for op in subgraph.operators:
        inputs, outputs = [tensors[i] for i in op.inputs], [tensors[i] for i in op.outputs]
        parts = outputs[0].name.split(";") if outputs else []
        layers = tuple(part.removeprefix("model/").rpartition("/")[0] for part in parts if "/" in part)
        version = model.operatorCodes[op.opcodeIndex].version
        nodes.append(Node(file.op_name(model, op), inputs, outputs, op.builtinOptions, layers, version, op))
    return Graph(nodes, [tensors[i] for i in subgraph.inputs], [tensors[i] for i in subgraph.outputs])


def _read_tensor(model: schema.ModelT, stored: schema.TensorT) -> Tensor:
    tensor = Tensor(tuple(stored.shape), stored.type, name=file.tensor_name(stored), variable=stored.isVariable)
    tensor.signature = stored.shapeSignature
    if file.is_constant(model, stored):
        known = stored.type in file.DTYPES
        tensor.data = file.constant(model, stored) if known else model.buffers[stored.buffer].data
    if (rounding := stored.quantization) and rounding.scale is not None:
        tensor.scale, tensor.zero, tensor.axis = rounding.scale, int(rounding.zeroPoint[0]), rounding.quantizedDimension
    elif rounding and rounding.min is not None:
        tensor.range, tensor.learned = (float(rounding.min[0]), float(rounding.max[0])), True
    return tensor


def oldest_runtime(graph: Graph) -> str | None:
    nodes = (node for part in (graph, *graph.bodies) for node in part.nodes)
    return versions.oldest_runtime((node.kind, versions.needed(node)) for node in nodes)


def write(graph: Graph, keep_ranges: bool = False) -> bytes:
    """Serialise. Each op's outputs are named after its layers, as in `model/conv/op3;model/norm/op3`."""
    writer = _Writer(keep_ranges)
    model = writer.model
    model.subgraphs = [writer.subgraph(part, index) for index, part in enumerate((graph, *graph.bodies))]
    if graph.output_names:
        main = model.subgraphs[0]
        inputs, outputs = _entries(graph.input_names, main.inputs), _entries(graph.output_names, main.outputs)
        model.signatureDefs = [schema.SignatureDefT(inputs, outputs, "serving_default", 0)]
    if runtime := oldest_runtime(graph):
        padded = np.frombuffer(f"{runtime}.0".encode().ljust(16, b"\0"), np.uint8)
        model.metadata = [schema.MetadataT("min_runtime_version", writer.buffer(padded))]
    return file.dump(model)


def _entries(names: Sequence[str], indices: Sequence[int]) -> list[schema.TensorMapT]:
    return [schema.TensorMapT(name, index) for name, index in zip(names, indices, strict=True)]


class _Writer:
    def __init__(self, keep_ranges: bool) -> None:
        self.model = schema.ModelT(version=3, operatorCodes=[], description="deploytool", buffers=[schema.BufferT()])
        self.keep_ranges = keep_ranges
        self.buffers: dict[bytes, int] = {}
        self.codes: dict[str, int] = {}

    def buffer(self, data: np.ndarray) -> int:
        """Equal constants are stored once."""
        raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        index = self.buffers.setdefault(hashlib.sha256(raw.data).digest(), len(self.model.buffers))
        if index == len(self.model.buffers):
            self.model.buffers.append(schema.BufferT(raw))
        return index

    def code(self, node: Node) -> int:
        index = self.codes.setdefault(node.kind, len(self.codes))
        if index == len(self.model.operatorCodes):
            number = getattr(schema.BuiltinOperator, node.kind)
            self.model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), None, 1, number))
        code = self.model.operatorCodes[index]
        code.version = max(code.version, versions.needed(node))
        return index

    def subgraph(self, graph: Graph, number: int) -> schema.SubGraphT:
        tensors = graph.tensors()
        index = {tensor: position for position, tensor in enumerate(tensors)} | {ABSENT: -1}
        names = dict(zip(graph.inputs, graph.input_names, strict=False))
        operators = []
        for position, node in enumerate(graph.nodes):
            op = copy.copy(node.original) or schema.OperatorT()
            op.opcodeIndex, op.builtinOptions, op.debugMetadataIndex = self.code(node), node.options, -1
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(node.options).__name__[:-1], 0)
            op.inputs, op.outputs = [index[t] for t in node.inputs], [index[t] for t in node.outputs]
            operators.append(op)
            for slot, tensor in enumerate(node.outputs):
                label = f"op{position}_{slot}" if slot else f"op{position}"
                names[tensor] = ";".join(f"model/{layer}/{label}" for layer in node.layers) or label
        stored = [self.tensor(tensor, names.get(tensor, f"tensor{index[tensor]}")) for tensor in tensors]
        inputs, outputs = [index[t] for t in graph.inputs], [index[t] for t in graph.outputs]
        return schema.SubGraphT(stored, inputs, outputs, operators, f"body{number}" if number else "main")

    def tensor(self, tensor: Tensor, name: str) -> schema.TensorT:
        stored = schema.TensorT(list(tensor.shape), tensor.type, name=name, isVariable=tensor.variable, hasRank=True)
        stored.shapeSignature = tensor.signature
        if tensor.data is not None:
            stored.buffer = self.buffer(tensor.data)
        if tensor.scale is not None:
            zeros = np.full(len(tensor.scale), tensor.zero, np.int64)
            stored.quantization = schema.QuantizationParametersT(
                scale=tensor.scale, zeroPoint=zeros, quantizedDimension=tensor.axis
            )
        elif self.keep_ranges and tensor.range:
            stored.quantization = schema.QuantizationParametersT([tensor.range[0]], [tensor.range[1]])
        return stored
