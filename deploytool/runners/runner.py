"""What the scheduler needs from any way of running a .tflite file. Times are in milliseconds."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Protocol

from msgspec import Struct

from deploytool.results.format import Delegation, Latency

DELEGATE_NAMES = {"cpu": "XNNPACK", "gpu": "GPU", "nnapi": "NNAPI", "coreml": "Core ML"}
DELEGATES = tuple(DELEGATE_NAMES)


class Settings(Struct, frozen=True):
    delegate: str = "cpu"
    threads: int = 1
    affinity: str | None = None  # cores, as in "4-7" or "0,2"

    @property
    def cores(self) -> list[int]:
        spans = [span.split("-") for span in self.affinity.split(",")] if self.affinity else []
        return sorted({core for span in spans for core in range(int(span[0]), int(span[-1]) + 1)})


class Job(Struct, frozen=True):
    file: Path
    settings: Settings = Settings()
    runs: int = 50
    inputs: tuple[Path, ...] = ()  # raw tensor bytes, in the order of the graph's inputs; none: the runner's own fill
    warmup: int = 3


class Timing(Struct):
    """Unprofiled runs in one fresh process."""

    runs: int | None
    latency_ms: Latency
    samples_ms: list[float] = []
    startup_ms: float | None = None
    peak_memory_bytes: int | None = None
    delegation: Delegation | None = None
    outputs: bytes | None = None  # raw tensor bytes of all outputs, joined in the order of the graph's outputs


class OpTime(Struct):
    """One row of a profile. Times are per inference."""

    kind: str  # as the runtime spells it: "CONV_2D", "Convolution (NHWC, F32) IGEMM", "TfLiteNnapiDelegate"
    mean_ms: float
    best_ms: float | None = None
    worst_ms: float | None = None
    node: int | None = None  # a built-in op's index in the graph; past the graph's end for a whole partition
    tensors: list[str] = []  # a node's output tensor names, where the profile gives them
    delegate_index: int | None = None  # an XNNPACK operator's index in its partition
    calls: int = 1  # per inference; above 1 where the runtime merged rows of several partitions
    samples_ms: list[float] = []


class Profile(Struct):
    rows: list[OpTime]  # in order of (first) execution
    partitions: list[list[int]] | None = None  # the graph nodes of each delegate partition, in order of execution
    delegation: Delegation | None = None


class Runner(Protocol):
    """Methods raise DeviceError, or TransientError where another try may work. They never return a partial run."""

    name: str

    def prepare(self, settings: Sequence[Settings]) -> str:
        """Check that the runner starts on its device, before anything is converted. Return its version."""

    def time(self, job: Job) -> Timing: ...

    def profile(self, job: Job) -> Profile | None:
        """None where this runner has no profiler."""

    def time_many(self, jobs: Sequence[Job]) -> list[Timing]:
        """Time many small files in as few launches as the runner can. Only `latency_ms` is needed."""


def latency(samples_ms: Sequence[float]) -> Latency:
    return Latency(min(samples_ms), fmean(samples_ms), max(samples_ms))
