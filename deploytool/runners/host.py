"""Run a .tflite file on this computer, with LiteRT and XNNPACK, in a fresh process each time."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil
from msgspec.structs import replace

from deploytool.errors import DeviceError, InputError
from deploytool.graph.file import data_dependent_outputs, dump, load
from deploytool.runners.runner import Job, OpTime, Profile, Settings, Timing, latency

LIBRARY = {"darwin": "libLiteRt.dylib", "win32": "libLiteRt.dll"}.get(sys.platform, "libLiteRt.so")
WORKER = Path(__file__).with_name("host_worker.py")
SECONDS_PER_RUN = 60  # past this, the model is taken to be stuck
_PARTITION = "TfLiteXNNPackDelegate"


class HostRunner:
    name = "litert"

    def prepare(self, settings: Sequence[Settings]) -> str:
        for setting in [s for s in settings if s.delegate == "cpu"] or settings:  # the others fail their own cells
            _check(setting)
        return version("ai-edge-litert")

    def time(self, job: Job) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "outputs")
            runnable = _runnable(job, Path(folder))
            (reply,) = _launch([runnable], outputs=outputs)
            timing = _timing(reply)
            timing.peak_memory_bytes = reply["memory"] or None
            timing.outputs = outputs.read_bytes() if runnable is job else None
        return timing

    def time_many(self, jobs: Sequence[Job]) -> list[Timing]:
        return [_timing(reply) for reply in _launch(jobs)]

    def profile(self, job: Job) -> Profile:
        with tempfile.TemporaryDirectory() as folder:
            (reply,) = _launch([_runnable(job, Path(folder))], profile=True)
        rows = []
        for row in reply["rows"]:
            if row["kind"] != _PARTITION:
                samples = [us / 1e3 for us in row["us"]]
                node, index = (row["index"], None) if row["builtin"] else (None, row["index"])
                rows.append(
                    OpTime(row["kind"], fmean(samples), min(samples), max(samples), node, [], index, samples_ms=samples)
                )
        return Profile(rows)


def _check(settings: Settings) -> None:
    if settings.delegate != "cpu":
        raise DeviceError(f"The host has no {settings.delegate} delegate. Name a phone with --device.")
    if settings.cores:
        if not hasattr(psutil.Process, "cpu_affinity"):
            raise InputError("macOS cannot pin a process to cores. Leave out --affinity.")
        if not set(settings.cores) <= set(allowed := psutil.Process().cpu_affinity() or []):
            raise InputError(f"--affinity {settings.affinity}: the host's cores are {', '.join(map(str, allowed))}.")


def _runnable(job: Job, folder: Path) -> Job:
    """LiteRT's C API cannot return an output whose size depends on the data. Left unlisted, it is still computed."""
    if not (unlisted := data_dependent_outputs(job.file)):
        return job
    model = load(job.file)
    graph = model.subgraphs[0]
    graph.outputs, model.signatureDefs = [t for t in graph.outputs if t not in unlisted], None
    (folder / "model.tflite").write_bytes(dump(model))
    return replace(job, file=folder / "model.tflite")


def _timing(reply: dict[str, Any]) -> Timing:
    samples = reply["samples"]
    return Timing(len(samples), latency(samples), samples, reply["startup_ms"])


def _launch(jobs: Sequence[Job], *, profile: bool = False, outputs: Path | None = None) -> list[dict[str, Any]]:
    settings = jobs[0].settings
    _check(settings)
    package = find_spec("ai_edge_litert")
    assert package is not None
    request = {
        "library": str(Path(str(package.origin)).with_name(LIBRARY)),
        "profile": profile,
        "jobs": [
            {
                "file": str(job.file),
                "threads": job.settings.threads,
                "runs": job.runs,
                "warmup": job.warmup,
                "inputs": [str(path) for path in job.inputs],
                "outputs": outputs and str(outputs),
            }
            for job in jobs
        ],
    }
    deadline = min(SECONDS_PER_RUN * sum(job.runs + job.warmup for job in jobs), 86400)
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-I", "-S", WORKER], stdin=pipe, stdout=pipe, stderr=pipe) as worker:
        try:
            if settings.cores:
                psutil.Process(worker.pid).cpu_affinity(settings.cores)
            replies, log = worker.communicate(json.dumps(request).encode() + b"\n", timeout=deadline)
        except subprocess.TimeoutExpired as error:
            raise DeviceError(f"The model ran on the host for over {SECONDS_PER_RUN} s per inference.") from error
        finally:
            worker.kill()
    if worker.returncode:
        raise DeviceError(f"LiteRT could not run the model on the host: {_cause(log, worker.returncode)}")
    return [json.loads(line) for line in replies.splitlines()]


def _cause(log: bytes, code: int) -> str:
    lines = log.decode(errors="replace").splitlines()
    errors = [line.removeprefix("ERROR: ") for line in lines if re.match(r"ERROR: [^\[]", line)]
    if errors:
        return " ".join(dict.fromkeys(errors[:3]))
    return lines[-1] if code == 1 and lines else f"it crashed (exit code {code})."
