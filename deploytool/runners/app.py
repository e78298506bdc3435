"""Time .tflite files inside the Android or iOS app."""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from deploytool.errors import DeviceError, InputError
from deploytool.hardware.android import AndroidDevice
from deploytool.hardware.device import Device
from deploytool.hardware.ios import IPhone
from deploytool.results.format import Delegation
from deploytool.runners.app_android import AndroidLauncher
from deploytool.runners.app_ios import IosLauncher
from deploytool.runners.app_job import AppMissing, Launcher, Outcome, Report, Task, pack
from deploytool.runners.runner import DELEGATE_NAMES, Job, Settings, Timing, latency

_REPLACED = r"Replacing (?P<taken>\d+) out of (?P<nodes>\d+) node\(s\) with delegate \(\w*{}"
# What the runtime logs when a delegate is applied. On iOS, it is silent on XNNPACK, and on a GPU that takes every op.
_EVIDENCE = {
    ("android", "cpu"): _REPLACED.format("XNNPack"),
    ("android", "gpu"): _REPLACED.format("Gpu"),
    ("android", "nnapi"): _REPLACED.format("Nnapi"),
    ("ios", "cpu"): _REPLACED.format("XNNPack"),
    ("ios", "gpu"): r"(?P<taken>\d+|No) operations will run on the GPU, and \D+(?P<left>\d+)",
    ("ios", "coreml"): r"CoreML delegate: (?P<taken>\d+) nodes delegated out of (?P<nodes>\d+)",
}


class AppRunner:
    """`install` is called if the phone lacks the app."""

    name = "app"

    def __init__(self, device: Device, install: Callable[[Device], None] | None = None) -> None:
        self._device, self._install = device, install
        self._launcher: Launcher
        if isinstance(device, AndroidDevice):
            self._launcher = AndroidLauncher(device)
        elif isinstance(device, IPhone):
            self._launcher = IosLauncher(device)
        else:
            raise InputError("The app runs on phones only. Name one with --device.")

    def prepare(self, settings: Sequence[Settings]) -> str:
        for setting in settings:
            self._check(setting)
        try:
            return self._run([])[0].runtime
        except AppMissing as missing:
            if not self._install:
                remedy = f"deploytool app install --device {shlex.quote(self._device.info.id)}"
                raise DeviceError(f"{missing} Run `{remedy}`.") from missing
        self._install(self._device)
        return self._run([])[0].runtime

    def time(self, job: Job) -> Timing:
        report, outputs = self._run([job], outputs=bool(job.inputs))
        timing = self._timing(job, report.tasks[0], report.runtime)
        timing.delegation = self._delegation(job.settings.delegate, report.tasks[0].log)
        timing.peak_memory_bytes, timing.outputs = report.peak_memory_bytes, outputs
        return timing

    def time_many(self, jobs: Sequence[Job]) -> list[Timing]:
        report, _ = self._run(jobs)
        return [self._timing(job, outcome, report.runtime) for job, outcome in zip(jobs, report.tasks, strict=True)]

    def profile(self, job: Job) -> None:
        """The runtimes that apps link are built without the profiler's report."""

    def _check(self, settings: Settings) -> None:
        if settings.affinity:
            raise InputError("An app cannot pin itself to cores. Leave out --affinity.")
        if settings.delegate not in self._launcher.delegates:
            offered = ", ".join(self._launcher.delegates)
            raise DeviceError(f"{self._device.info.name} has no {settings.delegate} delegate. It has {offered}.")

    def _run(self, jobs: Sequence[Job], outputs: bool = False) -> tuple[Report, bytes | None]:
        with TemporaryDirectory() as folder:
            data, spans = pack([file for job in jobs for file in (job.file, *job.inputs)], Path(folder))
            tasks = []
            for job in jobs:
                self._check(job.settings)
                inputs, settings = [spans[file] for file in job.inputs], job.settings
                tasks.append(
                    Task(spans[job.file], inputs, settings.delegate, settings.threads, job.warmup, job.runs, outputs)
                )
            report, computed = self._launcher.run(tasks, data if jobs else None)
        if report.error or len(report.tasks) != len(jobs):
            raise DeviceError(f"The app failed on {self._device.info.name}: {report.error or 'tasks are missing'}.")
        return report, computed

    def _timing(self, job: Job, outcome: Outcome, runtime: str) -> Timing:
        samples = outcome.samples_ms
        if outcome.error or len(samples) != job.runs:
            logged = re.findall(r"^ERROR: (.+)", outcome.log, re.MULTILINE)[:3]
            cause = " ".join([outcome.error or f"it made {len(samples)} of {job.runs} runs.", *logged])
            raise DeviceError(
                f"The app's runtime ({runtime}) could not run {job.file.name} on {self._device.info.name}: {cause}"
            )
        return Timing(len(samples), latency(samples), samples, outcome.startup_ms)

    def _delegation(self, delegate: str, log: str) -> Delegation | None:
        """A run that a delegate took no part in must not bear its name."""
        info = self._device.info
        name, found = DELEGATE_NAMES[delegate], re.search(_EVIDENCE[info.kind, delegate], log)
        if not found and (delegate == "cpu" or (info.kind, delegate) == ("ios", "gpu")):
            return None
        counts = {key: int(text.replace("No", "0")) for key, text in found.groupdict().items()} if found else {}
        if not counts.get("taken"):
            raise DeviceError(f"The {name} delegate of {info.name} took none of the model's ops. Use --delegate cpu.")
        nodes = counts.get("nodes") or counts["taken"] + counts.get("left", 0)
        return Delegation(name, nodes, counts["taken"], 1 if counts["taken"] == nodes else None)
