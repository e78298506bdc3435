"""What to measure on each device, checked before any work starts."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from deploytool.config import Config
from deploytool.errors import InputError
from deploytool.runners.runner import DELEGATES, Settings

LAYER_METHODS = ("auto", "profiler", "slices", "none")
RUNNERS = ("benchmark_model", "app")
MAX_RUNS, MAX_THREADS = 1_000_000, 256

CellKey = tuple[object, ...]


class Plan(Struct, frozen=True):
    settings: tuple[Settings, ...] = (Settings(),)
    runs: int = 50
    layers: str = "auto"
    runner: str | None = None
    binary: Path | None = None
    config: Config = field(default_factory=Config)
    cool_down_s: float = 90
    sustain_s: float | None = None
    threshold_percent: float = 5
    gated_cells: int = 1
    finished: frozenset[CellKey] = frozenset()  # cells that an earlier run of the same command completed
    only: frozenset[tuple[str, Settings]] | None = None  # the pairs of variant and settings to measure, if not all

    def __post_init__(self) -> None:
        one_of("--layers", self.layers, LAYER_METHODS)
        for runner in (self.runner, *(table.runner for table in self.config.devices.values())):
            if runner is not None:
                one_of("runner", runner, RUNNERS)
        within("--runs", self.runs, 1, MAX_RUNS)
        within("--cool-down", self.cool_down_s, 0, 86400)
        within("--threshold", self.threshold_percent, 0, 10000)
        if self.sustain_s is not None:
            within("--sustain", self.sustain_s / 60, 0.01, 1440)
        if self.binary and not self.binary.is_file():
            raise InputError(f"--benchmark-binary {self.binary}: no such file.")


def all_settings(delegates: Sequence[str], threads: Sequence[int], affinities: Sequence[str]) -> tuple[Settings, ...]:
    delegates = [one_of("--delegate", delegate.strip().lower(), DELEGATES) for delegate in delegates]
    for count in threads:
        within("--threads", count, 1, MAX_THREADS)
    pins: list[str | None] = [None if cores == "any" else _cores(cores) for cores in affinities]
    axes = itertools.product(delegates or ["cpu"], threads or [1], pins or [None])
    return tuple(dict.fromkeys(Settings(*values) for values in axes))


def _cores(text: str) -> str:
    cores = text.replace(" ", "")
    spans = [re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", span) for span in cores.split(",")]
    if not all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
        raise InputError(f"--affinity {text!r} is not a list of cores. Write it as 4-7, as 0,2 or as any.")
    return cores


def one_of(option: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise InputError(f"{option} {value!r} is unknown. Choose from: {', '.join(choices)}.")
    return value


def within(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{option} must be from {low:,} to {high:,}, not {value}.")
