"""Open and write .tflite flatbuffers."""

import struct
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.errors import InputError

MAGIC = b"TFL3"
MAX_TENSOR_BYTES, MAX_RANK, MAX_PARTS = 2**31, 16, 500_000
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
DTYPES = {
    getattr(schema.TensorType, name.upper()): np.dtype(name)
    for name in (
        *("float16", "float32", "float64", "complex64", "complex128", "bool"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
}


def load(source: Path | bytes) -> schema.ModelT:
    """Unpack a file into the schema's objects. Weights are read-only views of the file's bytes."""
    label = "The model" if isinstance(source, bytes) else str(source)
    try:
        content = source if isinstance(source, bytes) else source.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {label}: {error.strerror}.") from error
    if content[4:8] != MAGIC:
        raise InputError(f"{label} is not a .tflite file: it lacks the TFL3 mark.")
    try:
        _check_counts(schema.Model.GetRootAs(content), label)
        model = schema.ModelT.InitFromPackedBuf(content, 0)
        for buffer in model.buffers:
            if buffer.offset > 1:  # stored after the flatbuffer
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
        _check(model, label)
    except (struct.error, ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{label} is cut short or damaged. Copy or convert it again.") from error
    return model


def _check_counts(root: schema.Model, label: str) -> None:
    """Tables can be shared, so a small file may claim any number of them."""
    parts = root.BuffersLength()
    for graph in map(root.Subgraphs, range(root.SubgraphsLength())):
        parts += 1 + graph.TensorsLength() + graph.OperatorsLength()
        if parts > MAX_PARTS:
            raise InputError(f"{label} is damaged, or past the limit of {MAX_PARTS:,} ops, tensors and buffers.")


def _check(model: schema.ModelT, label: str) -> None:
    for graph in (model.subgraphs[0], *model.subgraphs[1:]):
        graph.operators = graph.operators or []
        for holder in (graph, *graph.operators):
            holder.inputs, holder.outputs = _ints(holder.inputs), _ints(holder.outputs)
            if not all(-1 <= index < len(graph.tensors) for index in holder.inputs + holder.outputs):
                raise IndexError("tensor")
        if any(op.opcodeIndex >= len(model.operatorCodes) for op in graph.operators):
            raise IndexError("operator code")
        for tensor in graph.tensors:
            if tensor.shape is not None and len(tensor.shape) > MAX_RANK:
                raise IndexError("rank")
            tensor.shape = _ints(tensor.shape)
            if tensor.buffer >= len(model.buffers) or min(tensor.shape, default=0) < 0:
                raise IndexError("buffer or shape")
            if byte_size(tensor) > MAX_TENSOR_BYTES:
                raise InputError(
                    f"{label}: tensor {tensor_name(tensor)!r} of shape {tensor.shape} is past the 2 GiB limit."
                )


def _ints(vector: Any) -> list[int]:
    return [] if vector is None else vector.tolist()


class _AlignedBuffer(schema.BufferT):
    """The generated packer ignores the schema's 16-byte alignment, which kernels rely on."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return int(super().Pack(builder))


class _Builder(flatbuffers.Builder):
    """Stores equal lists of zero points once. They take eight bytes a channel, and are zeros for every weight."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.zeros: dict[int, int] = {}

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype != np.int64 or x.any():
            return int(super().CreateNumpyVector(x))
        if len(x) not in self.zeros:
            self.zeros[len(x)] = super().CreateNumpyVector(x)
        return self.zeros[len(x)]


def dump(model: schema.ModelT) -> bytes:
    for buffer in model.buffers:
        buffer.__class__ = _AlignedBuffer
    builder = _Builder(sum(len(b.data) + 64 for b in model.buffers if b.data is not None) + 2**18)
    builder.Finish(model.Pack(builder), file_identifier=MAGIC)
    return bytes(builder.Output())


def op_name(model: schema.ModelT, op: schema.OperatorT) -> str:
    """CONV_2D, or a custom op's own name."""
    code = model.operatorCodes[op.opcodeIndex]
    if code.customCode:
        return str(code.customCode.decode(errors="replace"))
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return OP_NAMES.get(number, f"OP_{number}")


def tensor_name(tensor: schema.TensorT) -> str:
    return str((tensor.name or b"").decode(errors="replace"))


def byte_size(tensor: schema.TensorT) -> int:
    size = DTYPES[tensor.type].itemsize if tensor.type in DTYPES else 1
    for side in tensor.shape:
        size *= int(side)
    return size


def data_dependent_outputs(file: Path) -> list[int]:
    """Outputs whose size is open although that of every input is fixed. Reads the file without unpacking it."""
    graph = schema.Model.GetRootAs(np.memmap(file, mode="r").data).Subgraphs(0)

    def is_open(index: int) -> bool:
        tensor = graph.Tensors(index)
        return -1 in map(tensor.ShapeSignature, range(tensor.ShapeSignatureLength()))

    if any(map(is_open, map(graph.Inputs, range(graph.InputsLength())))):
        return []
    return list(filter(is_open, map(graph.Outputs, range(graph.OutputsLength()))))


def is_constant(model: schema.ModelT, tensor: schema.TensorT) -> bool:
    data = model.buffers[tensor.buffer].data
    return data is not None and len(data) > 0


def constant(model: schema.ModelT, tensor: schema.TensorT) -> np.ndarray:
    return np.frombuffer(model.buffers[tensor.buffer].data, DTYPES[tensor.type]).reshape(tensor.shape)
