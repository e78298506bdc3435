"""Check what a device computed against what Keras did."""

from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.errors import DeviceError
from deploytool.graph.file import DTYPES, byte_size
from deploytool.runners.host import HostRunner
from deploytool.runners.runner import Job

# Any device may be this far from Keras. Accelerators compute in 16-bit floats by default.
CPU_TOLERANCE, ACCELERATOR_TOLERANCE = 0.002, 0.05
# Kernels round in different ways, so a quantised file's error may be a few times what it is on the host.
HOST_ERROR_FACTOR = 3


def checked_error(outputs: bytes, model: schema.ModelT, job: Job, expected: Path, usual_error: float) -> float:
    """The error of a device's outputs. Raises DeviceError if conversion alone cannot explain it."""
    with np.load(expected) as arrays:
        answers = [arrays[f"arr_{index}"] for index in range(len(arrays.files))]
    error = _error(outputs, model, answers)
    tolerance = CPU_TOLERANCE if job.settings.delegate == "cpu" else ACCELERATOR_TOLERANCE
    if error <= tolerance + usual_error:
        return error
    on_host = _error(
        HostRunner().time(Job(job.file, runs=1, inputs=job.inputs, warmup=0)).outputs or b"", model, answers
    )
    limit = tolerance + HOST_ERROR_FACTOR * max(on_host, usual_error)
    # An output of zeros has error 1, and must not pass just because quantisation costs much.
    if error <= min(limit, max((1 + on_host) / 2, 1.1 * on_host)):
        return error
    found = f"differ from Keras's by {error:.1%}" if np.isfinite(error) else "hold NaN or infinity"
    raise DeviceError(
        f"Wrong answers: the outputs on the {job.settings.delegate} delegate {found}, where the same file on the host "
        f"differs by {on_host:.1%}. Use another delegate or variant on this device."
    )


def _error(outputs: bytes, model: schema.ModelT, answers: list[np.ndarray]) -> float:
    graph = model.subgraphs[0]
    tensors = [graph.tensors[index] for index in graph.outputs]
    if len(outputs) != (size := sum(map(byte_size, tensors))):
        raise DeviceError(f"Wrong answers: the device returned {len(outputs)} bytes of outputs, not {size}.")
    errors, start = [], 0
    for tensor, answer in zip(tensors, answers, strict=True):
        values = np.frombuffer(outputs[start : (start := start + byte_size(tensor))], DTYPES[tensor.type]).astype(float)
        if answer.dtype.kind == "f" and tensor.quantization is not None and tensor.quantization.scale is not None:
            values = (values - tensor.quantization.zeroPoint[0]) * tensor.quantization.scale[0]
        truth = answer.astype(float).ravel()
        errors.append(np.linalg.norm(values - truth) / max(float(np.linalg.norm(truth)), 1e-12))
    return float(np.max(errors))
