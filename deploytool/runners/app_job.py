"""The job that both apps read and the report that they write.

For a job `ID.job`, an app writes `ID.outputs` if a task asks for it, and last `ID.report`. Models and inputs travel
in one data file, as each transfer to an iPhone costs seconds whatever its size.
"""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from deploytool.errors import DeviceError

FORMAT = 1
APP_ID = "dev.deploytool.app"
Span = tuple[int, int]  # offset and size in the data file
_ALIGNMENT = 64  # the runtime reads weights in place


class Task(Struct):
    model: Span
    inputs: list[Span]  # none: the app fills them
    delegate: str
    threads: int
    warmup: int
    runs: int
    outputs: bool


class Order(Struct, kw_only=True):
    format: int = FORMAT
    tasks: list[Task]
    data: str = ""  # relative to the job file
    keep: list[str] = []  # iOS, where the host cannot delete: the data files that the app must leave in place


class Outcome(Struct):
    error: str | None = None
    log: str = ""  # what the runtime wrote to stderr
    startup_ms: float | None = None
    samples_ms: list[float] = []


class Report(Struct):
    format: int
    error: str | None = None
    runtime: str = ""
    tasks: list[Outcome] = []
    peak_memory_bytes: int | None = None  # of the whole process
    thermal_status: int | None = None  # on Android's scale
    battery_percent: float | None = None

    def has_outputs(self, tasks: Sequence[Task]) -> bool:
        return any(task.outputs and not outcome.error for task, outcome in zip(tasks, self.tasks, strict=False))


class AppMissing(DeviceError):
    """The phone has no app, or one that reads another format."""


class Launcher(Protocol):
    """One platform's way to start the app in a fresh process."""

    delegates: tuple[str, ...]

    def run(self, tasks: list[Task], data: Path | None) -> tuple[Report, bytes | None]:
        """The report, and the outputs that a task asked for."""


def pack(files: Sequence[Path], folder: Path) -> tuple[Path, dict[Path, Span]]:
    """Join files into one that is named after its content, and say where each lies in it."""
    spans: dict[Path, Span] = {}
    digest = hashlib.sha256()
    with (folder / "data").open("wb") as joined:
        for file in dict.fromkeys(files):
            content = file.read_bytes()
            spans[file] = (joined.tell(), len(content))
            for part in (content, bytes(-len(content) % _ALIGNMENT)):
                joined.write(part)
                digest.update(part)
    return (folder / "data").rename(folder / f"{digest.hexdigest()[:32]}.data"), spans


def write_order(order: Order, path: Path) -> Path:
    path.write_bytes(msgspec.json.encode(order))
    return path


class _Versioned(Struct):
    format: int


def read_report(content: bytes, phone: str) -> Report:
    try:
        if msgspec.json.decode(content, type=_Versioned).format != FORMAT:
            raise AppMissing(f"The app on {phone} comes from another release of deploytool.")
        return msgspec.json.decode(content, type=Report)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DeviceError(f"The app on {phone} wrote a damaged report: {error}. Check its free space.") from error


def await_report(look: Callable[[], bytes | None], tasks: Sequence[Task], phone: str) -> Report:
    """Look ever more rarely, as each look runs code on a phone that is being measured."""
    patience = 300 + 30 * len(tasks) + 30 * max((task.warmup + task.runs for task in tasks), default=0)
    began = time.monotonic()
    while (waited := time.monotonic() - began) < patience:
        time.sleep(min(0.5 + waited / 4, 10))
        if (content := look()) is not None:
            return read_report(content, phone)
    raise DeviceError(f"The app on {phone} did not finish in {patience} s. The model is stuck, or far too slow.")
