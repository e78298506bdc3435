"""Time or profile .tflite files through LiteRT's C library: a request as JSON on stdin, a reply per job on stdout.

This runs as a script under `python -I -S` and imports only the standard library. A fresh process then costs about
15 ms, its memory is the model's, and a crash in a kernel takes nothing else down.
"""

import ctypes
import json
import os
import random
import struct
import sys
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_uint32, c_uint64, c_void_p

CPU_ACCELERATOR = 1
LOCK_READ, LOCK_WRITE = 0, 1
FLOAT32, UINT8, INT8 = 1, 3, 9
BUILTIN_EVENT, DELEGATE_EVENT = 1 << 1, 1 << 3


class Layout(ctypes.Structure):
    _fields_ = (("rank", c_uint32, 7), ("has_strides", c_uint32, 1), ("sides", c_int32 * 8), ("strides", c_uint32 * 8))


class TensorType(ctypes.Structure):
    _fields_ = (("element", c_int), ("layout", Layout))


class Event(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("index", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


class Library:
    def __init__(self, path: str) -> None:
        self.dll = ctypes.CDLL(path)

    def call(self, name: str, *args: object) -> None:
        if status := getattr(self.dll, f"LiteRt{name}")(*args):
            sys.exit(f"LiteRt{name} returned status {status}")

    def get(self, name: str, *args: object) -> c_void_p:
        """Call a function whose last argument receives a handle or a size."""
        handle = c_void_p()
        self.call(name, *args, byref(handle))
        return handle

    def number(self, name: str, *args: object) -> int:
        return self.get(name, *args).value or 0


class Session:
    """A compiled model with its buffers."""

    def __init__(self, lib: Library, environment: c_void_p, job: dict, profiling: bool) -> None:
        self.lib, self.environment = lib, environment
        self.model = lib.get("CreateModelFromFile", environment, job["file"].encode())
        options = lib.get("CreateOptions")
        lib.call("SetOptionsHardwareAccelerators", options, CPU_ACCELERATOR)
        self.option_text = {b"xnnpack": b"num_threads = %d\n" % job["threads"]}
        if profiling:
            self.option_text[b"runtime_options_string"] = b"enable_profiling = true\n"
        for key, text in self.option_text.items():
            lib.call("AddOpaqueOptions", options, lib.get("CreateOpaqueOptions", key, text, KEEP_PAYLOAD))
        self.compiled = lib.get("CreateCompiledModel", environment, self.model, options)

        self.graph = lib.get("GetModelSubgraph", self.model, c_size_t(0))
        self.index, signature = next(
            (c_size_t(index), signature)
            for index in range(lib.number("GetNumModelSignatures", self.model))
            for signature in [lib.get("GetModelSignature", self.model, c_size_t(index))]
            if lib.number("GetSignatureSubgraph", signature) == self.graph.value
        )
        inputs, outputs = self._tensors(signature, "Input"), self._tensors(signature, "Output")
        self.input_types = [self._fix_size(position, tensor) for position, tensor in enumerate(inputs)]
        layouts = (Layout * len(outputs))()
        if outputs:
            lib.call(
                "GetCompiledModelOutputTensorLayouts", self.compiled, self.index, c_size_t(len(outputs)), layouts, True
            )
        output_types = [TensorType(self._type(t).element, layout) for t, layout in zip(outputs, layouts, strict=True)]
        self.inputs, self.outputs = self._buffers("Input", self.input_types), self._buffers("Output", output_types)
        self.input_order, self.output_order = self._graph_order("Input", inputs), self._graph_order("Output", outputs)
        self._arguments = (
            *(self.compiled, self.index),
            *(c_size_t(len(inputs)), (c_void_p * len(inputs))(*self.inputs)),
            *(c_size_t(len(outputs)), (c_void_p * len(outputs))(*self.outputs)),
        )

    def _tensors(self, signature: c_void_p, side: str) -> list[c_void_p]:
        count = self.lib.number(f"GetNumSignature{side}s", signature)
        return [self.lib.get(f"GetSignature{side}TensorByIndex", signature, c_size_t(i)) for i in range(count)]

    def _graph_order(self, side: str, tensors: list[c_void_p]) -> list[int]:
        """The signature's position of each of the graph's inputs or outputs."""
        handles = [tensor.value for tensor in tensors]
        count = self.lib.number(f"GetNumSubgraph{side}s", self.graph)
        return [handles.index(self.lib.number(f"GetSubgraph{side}", self.graph, c_size_t(i))) for i in range(count)]

    def _type(self, tensor: c_void_p) -> TensorType:
        kind = TensorType()
        self.lib.call("GetRankedTensorType", tensor, byref(kind))
        return kind

    def _fix_size(self, position: int, tensor: c_void_p) -> TensorType:
        """Give an input with open sides the size that the file stores for it."""
        kind = self._type(tensor)
        if -1 in kind.layout.sides[: kind.layout.rank]:
            where = (self.compiled, self.index, c_size_t(position))
            self.lib.call("GetCompiledModelInputTensorLayout", *where, byref(kind.layout))
            kind.layout.sides[:] = [abs(side) for side in kind.layout.sides]
            self.lib.call("CompiledModelResizeInputTensor", *where, kind.layout.sides, c_size_t(kind.layout.rank))
        return kind

    def _buffers(self, side: str, types: list[TensorType]) -> list[c_void_p]:
        return [
            self.lib.get(
                "CreateManagedTensorBufferFromRequirements",
                self.environment,
                byref(kind),
                self.lib.get(f"GetCompiledModel{side}BufferRequirements", self.compiled, self.index, c_size_t(i)),
            )
            for i, kind in enumerate(types)
        ]

    def _memory(self, buffer: c_void_p, mode: int) -> memoryview:
        """CPU buffers stay where they are after unlocking."""
        address = c_void_p()
        self.lib.call("LockTensorBuffer", buffer, byref(address), mode)
        self.lib.call("UnlockTensorBuffer", buffer)
        size = self.lib.number("GetTensorBufferPackedSize", buffer)
        return memoryview((ctypes.c_char * size).from_address(address.value or 0)).cast("B")

    def feed(self, files: list[str]) -> None:
        for graph_position, position in enumerate(self.input_order):
            memory = self._memory(self.inputs[position], LOCK_WRITE)
            if files:
                with open(files[graph_position], "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
                    if file.readinto(memory) != len(memory) or file.read(1):
                        sys.exit(f"input {graph_position} takes {len(memory)} bytes")
            else:
                pattern = _filler(self.input_types[position].element)
                for start in range(0, len(memory), len(pattern)):
                    memory[start : start + len(pattern)] = pattern[: len(memory) - start]

    def read(self) -> bytes:
        return b"".join(self._memory(self.outputs[position], LOCK_READ) for position in self.output_order)

    def run(self) -> float:
        run, arguments = self.lib.dll.LiteRtRunCompiledModel, self._arguments
        start = time.perf_counter_ns()
        status = run(*arguments)
        elapsed = time.perf_counter_ns() - start
        if status:
            sys.exit(f"LiteRtRunCompiledModel returned status {status}")
        return elapsed / 1e6

    def profile(self, runs: int) -> list[dict]:
        """Each op of the main graph with its time in every run. A loop's body counts inside the loop's own row."""
        profiler = self.lib.get("CompiledModelGetProfiler", self.compiled)
        rows: list[dict] = []
        for _ in range(runs):
            self.lib.call("StartProfiler", profiler)
            self.run()
            count = c_int()
            self.lib.call("GetNumProfilerEvents", profiler, byref(count))
            events = (Event * count.value)()
            self.lib.call("GetProfilerEvents", profiler, count, events)
            ops = [e for e in events if e.type in (BUILTIN_EVENT, DELEGATE_EVENT) and e.subgraph == 0]
            rows = rows or [
                {"kind": e.tag.decode(), "builtin": e.type == BUILTIN_EVENT, "index": e.index, "us": []} for e in ops
            ]
            for row, event in zip(rows, ops, strict=True):
                row["us"].append(event.elapsed_us)
        return rows

    def close(self) -> None:
        for buffer in self.inputs + self.outputs:
            self.lib.dll.LiteRtDestroyTensorBuffer(buffer)
        self.lib.dll.LiteRtDestroyCompiledModel(self.compiled)
        self.lib.dll.LiteRtDestroyModel(self.model)


KEEP_PAYLOAD = ctypes.CFUNCTYPE(None, c_void_p)(lambda payload: None)


def _filler(element: int) -> bytes:
    """Wider integers are usually indices, where only zero is sure to be valid."""
    numbers = random.Random(0)
    if element == FLOAT32:
        return struct.pack("1024f", *(numbers.random() - 0.5 for _ in range(1024)))
    return numbers.randbytes(4096) if element in (UINT8, INT8) else bytes(4096)


def _peak_memory() -> int:
    if sys.platform == "win32":
        counters = (c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS; PeakWorkingSetSize follows two 32-bit fields
        ctypes.windll.psapi.GetProcessMemoryInfo(c_void_p(-1), counters, ctypes.sizeof(counters))
        return counters[1]
    if sys.platform == "linux":  # getrusage would give the parent's peak, which survives exec
        with open("/proc/self/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the library prints must not mix with the replies
    request = json.loads(sys.stdin.buffer.readline())
    lib = Library(request["library"])
    environment = lib.get("CreateEnvironment", 0, POINTER(c_int)())
    for job in request["jobs"]:
        memory_before, start = _peak_memory(), time.perf_counter()
        session = Session(lib, environment, job, request["profile"])
        reply: dict[str, object] = {"startup_ms": (time.perf_counter() - start) * 1e3}
        session.feed(job["inputs"])
        for _ in range(job["warmup"]):
            session.run()
        if request["profile"]:
            reply["rows"] = session.profile(job["runs"])
        else:
            reply["samples"] = [session.run() for _ in range(job["runs"])]
            reply["memory"] = _peak_memory() - memory_before
        if job["outputs"]:
            with open(job["outputs"], "wb") as file:  # noqa: PTH123
                file.write(session.read())
        session.close()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
