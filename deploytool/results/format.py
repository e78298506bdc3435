"""The contents of result.json. A figure that was not measured is None.

Stored files must keep opening: add fields with defaults, and never rename, remove or reinterpret one.
"""

import uuid
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, field

from deploytool.errors import Exit

FORMAT = 1
Verdict = Literal["pass", "regressed", "inconclusive"]


class DeviceInfo(Struct):
    id: str
    name: str
    kind: Literal["host", "android", "ios", "unknown"]
    model_code: str | None = None
    os: str | None = None
    os_build: str | None = None
    api_level: int | None = None
    abi: str | None = None
    chip: str | None = None
    emulator: bool = False
    maker: str | None = None
    address: str | None = None  # adb's name for it, such as IP:PORT; id is the hardware serial


class Latency(Struct):
    best: float | None = None
    mean: float | None = None
    worst: float | None = None


class Layer(Struct):
    """One row of the per-layer table, in graph order."""

    names: list[str]
    best_ms: float | None = None
    mean_ms: float | None = None
    worst_ms: float | None = None
    ops: list[str] = []
    delegate: str | None = None  # None: the runtime's built-in kernels, or not known (the run has no `delegation`)
    match: Literal["exact", "group", "none"] = "exact"  # group: one time for several layers; none: no layer is known
    extremes_are_bounds: bool = False  # best and worst are sums over ops, so they only bound the row's own
    # Computed from the graph, not measured:
    macs: int | None = None
    weight_bytes: int | None = None
    activation_bytes: int | None = None
    live_bytes: int | None = None


class GraphCost(Struct):
    """Computed from the graph, not measured."""

    nodes: int
    macs: int
    weight_bytes: int
    peak_live_bytes: int
    peak_layer: list[str]


class Delegation(Struct):
    delegate: str
    nodes: int | None = None
    delegated_nodes: int | None = None
    partitions: int | None = None
    outside: dict[str, int] = {}  # op type -> how many ran on built-in kernels


class LayerError(Struct):
    names: list[str]
    error: float


class Accuracy(Struct):
    """Against Keras. `error` is the RMS difference over the RMS of Keras's output, for the worst output."""

    error: float | None = None
    max_abs_error: float | None = None
    correlation: float | None = None
    samples: int = 0
    held_out: bool = False
    metric: str | None = None
    task: float | None = None
    keras_task: float | None = None
    layers: list[LayerError] = []


class ModelFile(Struct):
    sha256: str
    path: str | None = None
    timing_only: bool = False  # quantised without calibration data
    oldest_runtime: str | None = None
    rewrites: list[str] = []
    float_layers: list[str] = []  # what a quantised file still computes in float


class Conditions(Struct):
    at: float  # seconds since the Unix epoch
    temperature_c: float | None = None
    thermal_status: int | None = None  # Android's scale, 0 (none) to 6
    throttled: bool | None = None
    battery_percent: float | None = None
    cpu_mhz: list[float] = []


class Block(Struct):
    """One process's timed runs, with the device's state around them."""

    runs: int | None
    latency_ms: Latency
    before: Conditions | None = None
    after: Conditions | None = None


class Run(Struct, kw_only=True):
    """One cell: a variant of a model, on a device, with one set of settings."""

    model: str
    variant: str
    status: Literal["ok", "failed"]
    error: str | None = None
    device: DeviceInfo
    delegate: str | None = "cpu"
    threads: int | None = 1
    affinity: str | None = None
    latency_ms: Latency = field(default_factory=Latency)
    runs: int | None = None
    startup_ms: float | None = None
    size_bytes: int | None = None
    peak_memory_bytes: int | None = None
    delegation: Delegation | None = None
    accuracy: Accuracy | None = None
    device_error: float | None = None  # Accuracy.error of the outputs that this device computed
    cost: GraphCost | None = None
    file: ModelFile | None = None
    runner: str | None = None
    runner_version: str | None = None
    notes: list[str] = []
    layer_method: Literal["profiler", "slices"] | None = None
    layers: list[Layer] = []
    blocks: list[Block] = []
    samples_ms: list[float] = []

    @property
    def cell(self) -> tuple[str, str, str, str | None, int | None, str | None]:
        return self.model, self.variant, self.device.id, self.delegate, self.threads, self.affinity

    @property
    def error_on_device(self) -> float | None:
        """The error over all samples, unless an accelerator did worse on the one sample that it ran."""
        error = self.accuracy.error if self.accuracy else None
        return error if error is None or self.delegate == "cpu" else max(error, self.device_error or 0.0)


class LayerChange(Struct):
    names: list[str]
    base_ms: float | None
    candidate_ms: float | None


class Comparison(Struct, kw_only=True):
    """The candidate's time against the base's, in percent; `base` and `candidate` index Result.runs."""

    base: int
    candidate: int
    verdict: Verdict
    reason: str
    threshold_percent: float
    change_percent: float | None = None
    low_percent: float | None = None
    high_percent: float | None = None
    confidence: float | None = None
    pairs: int = 0
    layers: list[LayerChange] = []


class BudgetCheck(Struct):
    """`run` indexes Result.runs. A value that was not measured is inconclusive."""

    run: int
    key: str
    limit: float
    value: float | None
    verdict: Verdict


class Tuning(Struct):
    """`winner` indexes Result.runs, and is a fresh measurement; the other runs are the search."""

    max_error: float
    winner: int | None


class Provenance(Struct):
    versions: dict[str, str] = {}
    commit: str | None = None
    commit_time: str | None = None
    branch: str | None = None


class Part(Struct):
    """One of the merged results. The next `runs` runs are its own; `tuning.winner` counts from their first."""

    id: str
    created: str
    command: str
    complete: bool
    sustained: bool
    provenance: Provenance
    tuning: Tuning | None
    runs: int


class Result(Struct, kw_only=True):
    format: int = FORMAT
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    command: str = "bench"
    complete: bool = True  # False while cells are still to come, and after an interruption
    sustained: bool = False  # each run's blocks are back to back, with no cooling down
    provenance: Provenance = field(default_factory=Provenance)
    runs: list[Run]
    comparisons: list[Comparison] = []
    budgets: list[BudgetCheck] = []
    tuning: Tuning | None = None
    parts: list[Part] = []  # what was merged, in order; empty for the result of one command

    @property
    def exit_code(self) -> Exit:
        verdicts = {c.verdict for c in self.comparisons} | {b.verdict for b in self.budgets}
        if "regressed" in verdicts:
            return Exit.REGRESSION
        if self.tuning:
            return Exit.REGRESSION if self.tuning.winner is None else Exit.DONE
        if not self.complete or any(run.status == "failed" for run in self.runs):
            return Exit.MEASUREMENT_FAILED
        return Exit.INCONCLUSIVE if "inconclusive" in verdicts else Exit.DONE
