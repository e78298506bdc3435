"""One variant on one device with one set of settings, from first launch to its Run."""

from functools import cached_property
from statistics import fmean, median

from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeviceError
from deploytool.graph.file import data_dependent_outputs, load
from deploytool.measure.answers import checked_error
from deploytool.measure.attribution import attribute, delegation
from deploytool.measure.plan import CellKey, Plan
from deploytool.measure.rows import graph_cost
from deploytool.measure.slicing import slice_layers
from deploytool.measure.station import DeviceLost, Measured, Station, throttled
from deploytool.progress import say
from deploytool.results.format import DeviceInfo, Latency, Run
from deploytool.runners.runner import Job, Settings

MAX_LAYER_RUNS = 200
MAX_GROUP_SHARE = 0.1  # with more of the time than this on rows of several layers, slices replace the profile
LOW_BATTERY_PERCENT = 25


def new_run(artifact: Artifact, settings: Settings, device: DeviceInfo, error: str | None = None) -> Run:
    error = artifact.error or error
    return Run(
        model=artifact.model,
        variant=artifact.variant,
        status="failed" if error else "ok",
        error=error,
        device=device,
        delegate=settings.delegate,
        threads=settings.threads,
        affinity=settings.affinity,
        size_bytes=artifact.path.stat().st_size if artifact.path else None,
        accuracy=artifact.accuracy,
        file=artifact.file,
        notes=list(artifact.notes),
    )


def cell_key(run: Run) -> CellKey:
    return *run.cell, run.file and run.file.sha256


class Cell:
    def __init__(self, station: Station, artifact: Artifact, settings: Settings, plan: Plan) -> None:
        self._station, self._artifact, self._settings, self._plan = station, artifact, settings, plan
        self.run = new_run(artifact, settings, station.info)
        self.run.runner, self.run.runner_version = station.runner.name, station.version
        self.measured: list[Measured] = []

    @property
    def ok(self) -> bool:
        return self.run.status == "ok"

    @cached_property
    def _model(self) -> schema.ModelT:
        assert self._artifact.path
        return load(self._artifact.path)

    def job(self, runs: int) -> Job:
        assert self._artifact.path
        probe = self._artifact.probe
        return Job(self._artifact.path, self._settings, runs, tuple(probe.inputs) if probe else ())

    def fail(self, error: DeviceError) -> None:
        self.run.status, self.run.error = "failed", str(error)

    def profile(self) -> None:
        """A runner that cannot profile this file may still time it, so only a lost device fails the cell here."""
        if not self.ok or self._plan.layers == "none":
            return
        station, job = self._station, self.job(min(self._plan.runs, MAX_LAYER_RUNS))
        try:
            station.cool_down(self._plan.cool_down_s)
            profile = station.attempt(lambda: station.runner.profile(job))
        except DeviceLost as error:
            self.fail(error)
        except DeviceError as error:
            self.run.notes.append(f"The profiler failed: {error}")
        else:
            if profile and profile.rows:
                self.run.delegation = delegation(profile, self._model, self._settings.delegate)
                self.run.layers = attribute(profile, self._model, self._artifact.layers)
                self.run.layer_method = "profiler"

    def add(self, result: Measured | DeviceError) -> None:
        if not self.ok:
            return
        try:
            if isinstance(result, DeviceError):
                raise result
            self._check(result)
        except DeviceError as error:
            self.fail(error)
        else:
            result.timing.outputs = None
            self.measured.append(result)

    def _check(self, result: Measured) -> None:
        run, timing, probe = self.run, result.timing, self._artifact.probe
        run.delegation = run.delegation or timing.delegation
        if run.delegate != "cpu" and timing.delegation and timing.delegation.delegated_nodes == 0:
            raise DeviceError(
                f"The {run.delegate} delegate took none of the model's nodes, so the CPU ran it. Try another variant."
            )
        if probe and probe.expected and timing.outputs is not None and not data_dependent_outputs(self.job(1).file):
            usual = (run.accuracy.error if run.accuracy else None) or 0.0
            error = checked_error(timing.outputs, self._model, self.job(1), probe.expected, usual)
            run.device_error = max(error, run.device_error or 0.0)

    @property
    def needs_slices(self) -> bool:
        if not self.ok or self._plan.layers != "auto":
            return self.ok and self._plan.layers == "slices"
        rows = self.run.layers
        grouped = sum(row.mean_ms or 0 for row in rows if row.match == "group")
        return not rows or grouped > MAX_GROUP_SHARE * sum(row.mean_ms or 0 for row in rows)

    def finish(self) -> Run:
        if self.needs_slices:
            self._slice()
        run, timings = self.run, [measured.timing for measured in self.measured]
        if not self.ok:
            run.layers, run.layer_method = [], None
            run.notes = list(self._artifact.notes)
            return run
        run.blocks = [measured.block for measured in self.measured]
        latencies, counts = [timing.latency_ms for timing in timings], [timing.runs or 1 for timing in timings]
        run.runs = sum(counts) if all(timing.runs for timing in timings) else None
        run.latency_ms = Latency(
            min((ms.best for ms in latencies if ms.best is not None), default=None),
            fmean([ms.mean or 0.0 for ms in latencies], counts),
            max((ms.worst for ms in latencies if ms.worst is not None), default=None),
        )
        if self._plan.sustain_s is None:
            run.samples_ms = [sample for timing in timings for sample in timing.samples_ms]
        if startups := [timing.startup_ms for timing in timings if timing.startup_ms is not None]:
            run.startup_ms = median(startups)
        run.peak_memory_bytes = max(filter(None, (timing.peak_memory_bytes for timing in timings)), default=None)
        run.cost = graph_cost(self._model, self._artifact.layers)
        run.notes += self._warnings()
        return run

    def _slice(self) -> None:
        station, run, job = self._station, self.run, self.job(min(self._plan.runs, MAX_LAYER_RUNS))
        say(f"{station.info.name}: timing {run.model} {run.variant} slice by slice")
        try:
            station.cool_down(self._plan.cool_down_s)
            rows = slice_layers(
                lambda jobs: station.attempt(lambda: station.runner.time_many(jobs)),
                job,
                self._model,
                self._artifact.layers,
            )
        except DeviceLost as error:
            self.fail(error)
        except DeviceError as error:
            run.notes.append(f"The model could not be timed in slices: {error}")
        else:
            outside = run.delegation.outside.keys() if run.delegation else set()
            run.layers = [replace(row, delegate=None) if outside >= set(row.ops) else row for row in rows]
            run.layer_method = "slices"

    def _warnings(self) -> list[str]:
        run, probe = self.run, self._artifact.probe
        states = [state for block in run.blocks for state in (block.before, block.after) if state]
        battery = min((state.battery_percent for state in states if state.battery_percent is not None), default=100)
        notes = {
            "Measured while the device was throttled.": any(map(throttled, run.blocks)) and not self._plan.sustain_s,
            f"The battery was at {battery:.0f}%, where phones may slow down.": battery < LOW_BATTERY_PERCENT,
            "The answers were not checked: this runner returns none, or their size depends on the data.": (
                probe and probe.expected and run.device_error is None
            ),
            "XNNPACK took none of the model's nodes.": run.delegation and run.delegation.delegated_nodes == 0,
        }
        return [note for note, applies in notes.items() if applies]
