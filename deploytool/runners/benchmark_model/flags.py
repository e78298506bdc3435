"""Which flags a build of benchmark_model takes, and the ones for a job."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.file import byte_size, load
from deploytool.runners.runner import Job

_COMMON = {"graph", "num_runs", "min_secs", "max_secs", "warmup_runs", "warmup_min_secs", "num_threads"}
_LITERT = _COMMON | {"use_gpu", "use_profiler", "model_runtime_info_output_file", "signature_to_run_for"}
_INDEX_TYPES = (schema.TensorType.INT16, schema.TensorType.INT32, schema.TensorType.INT64)
Flags = dict[str, object]


def supported_flags(help_text: str) -> set[str]:
    """Empty where the text is not either program's answer to --help. LiteRT 2.x's lists none of its flags."""
    listed = set(re.findall(r"^\s*--(\w+)=", help_text, re.MULTILINE))
    if "graph" in listed and listed & {"enable_op_profiling", "use_profiler"}:
        return listed
    return set(_LITERT) if "--helpfull" in help_text or "No flags matched" in help_text else set()


@dataclass(frozen=True)
class Interface:
    """What the command line must say of a model."""

    shapes: tuple[str, ...]
    index_inputs: tuple[int, ...]
    describable: bool
    signature: str | None
    least_output_bytes: int


@lru_cache(maxsize=64)
def _interface(file: Path, _modified: int) -> Interface:
    model = load(file)
    graph = model.subgraphs[0]
    inputs, outputs = [graph.tensors[i] for i in graph.inputs], [graph.tensors[i] for i in graph.outputs]
    shapes = tuple(",".join(map(str, tensor.shape)) for tensor in inputs)
    signatures = model.signatureDefs or []
    main = [s.signatureKey.decode(errors="replace") for s in signatures if s.subgraphIndex == 0 and s.signatureKey]
    return Interface(
        shapes,
        index_inputs=tuple(i for i, tensor in enumerate(inputs) if tensor.type in _INDEX_TYPES),
        # The flag cannot spell one lone scalar, and text inputs are not raw bytes.
        describable=bool(":".join(shapes)) and all(tensor.type != schema.TensorType.STRING for tensor in inputs),
        signature=main[0] if main and len(signatures) > 1 else None,
        least_output_bytes=sum(byte_size(t) for t in outputs if t.shapeSignature is None or -1 not in t.shapeSignature),
    )


def interface(file: Path) -> Interface:
    return _interface(file, file.stat().st_mtime_ns)


def longest_phase_s(job: Job) -> int:
    """The program stops the warm-up, and then the runs, after this long, and prints how many it made."""
    return max(150, 2 * job.runs)


def job_flags(job: Job, graph: str, inputs: list[str], supported: set[str], warmup_s: float) -> Flags:
    """`graph` and `inputs` are paths on the phone."""
    model, delegate = interface(job.file), job.settings.delegate
    flags: Flags = {
        "graph": graph,
        "num_runs": job.runs,
        "warmup_runs": job.warmup,
        "num_threads": job.settings.threads,
    }
    if delegate != "cpu":
        flags[f"use_{delegate}"] = "true"
    optional: Flags = {"min_secs": 0, "max_secs": longest_phase_s(job), "warmup_min_secs": warmup_s}
    if delegate == "cpu":
        optional["use_xnnpack"] = "true"  # off by default in older builds
    if model.signature:
        optional["signature_to_run_for"] = model.signature
    if model.describable and "input_layer_value_files" in supported and (inputs or model.index_inputs):
        # Inputs bind by position, so plain names spare us the program's escaping rules.
        names = [f"in{position}" for position in range(len(model.shapes))]
        flags |= {"input_layer": ",".join(names), "input_layer_shape": ":".join(model.shapes)}
        if inputs:
            flags["input_layer_value_files"] = ",".join(map(":".join, zip(names, inputs, strict=True)))
        else:  # the program's random integers can be out of an index's range
            flags["input_layer_value_range"] = ":".join(f"{names[position]},0,0" for position in model.index_inputs)
    return flags | {name: value for name, value in optional.items() if name in supported}
