"""Time and profile .tflite files on an Android phone with benchmark_model."""

import re
import shlex
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from deploytool.config import Config
from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.android import RUNNING, WORK, AndroidDevice
from deploytool.hardware.android_files import PhoneFiles
from deploytool.hardware.discovery import configured_binary
from deploytool.outputs import sha256
from deploytool.results.format import Delegation
from deploytool.runners.benchmark_model import binary as binaries
from deploytool.runners.benchmark_model.failures import (
    CHOOSE_BINARY,
    SIGNALS,
    BinaryUnusable,
    took_no_nodes,
    with_remedy,
)
from deploytool.runners.benchmark_model.flags import Flags, interface, job_flags, longest_phase_s, supported_flags
from deploytool.runners.benchmark_model.log import Log, delegate_named, read_logs
from deploytool.runners.benchmark_model.tables import read_partitions, read_profile
from deploytool.runners.runner import Job, Profile, Settings, Timing

__all__ = ["BenchmarkModelRunner", "BinaryUnusable"]

_WARMUP_S, _SLICE_WARMUP_S = 0.25, 0.05  # a phone's governor needs a moment under load to raise the clock
_OUTPUTS, _PROFILE, _PARTITIONS = f"{WORK}/outputs", f"{WORK}/profile.pb", f"{WORK}/partitions.pb"
_HUNG_UP, _KILLED, _TERMINATED = 129, 137, 143


class BenchmarkModelRunner:
    name = "benchmark_model"

    def __init__(self, device: AndroidDevice, binary: Path | None, config: Config) -> None:
        self._device, self._config = device, config
        self._given = binary or configured_binary(device.info, config)
        self._files = PhoneFiles(device)
        self._binary, self._program = Path(), ""  # here, and on the phone
        self._supported: set[str] = set()
        self._problems: dict[Settings, str | None] = {}

    def prepare(self, settings: Sequence[Settings]) -> str:
        """Settings that cannot work fail their own cells later, unless none can."""
        self._binary = self._given or binaries.download(self._device.abis[0], self._config)
        binaries.check_fit(self._binary, self._device.abis, str(self._device))
        with self._device.lock():
            (program,) = self._files.put([self._binary])
            ((code, output),) = self._execute([f"{program} --help"], 120)
            if "Please specify" in output:  # too old for --help, but a bad value makes it list its flags
                ((code, output),) = self._execute([f"{program} --num_runs=x"], 120)
            self._supported = supported_flags(output)
            if not self._supported:
                otherwise = f"Give LiteRT's benchmark_model for {self._device.abis[0]} {CHOOSE_BINARY}."
                words = with_remedy(_last_words(code, output), otherwise)
                raise BinaryUnusable(f"{self._given or self.name} does not start on {self._device}: {words}")
            problems = [self._problem(setting) for setting in settings]
        if problems and all(problems):
            raise DeviceError(problems[0])
        return f"{'LiteRT 2' if 'use_profiler' in self._supported else 'classic'} {sha256(self._binary)[:12]}"

    def time(self, job: Job) -> Timing:
        with self._device.lock():
            (flags,) = self._flags([job], _WARMUP_S)
            if "input_layer_value_files" in flags and "output_filepath" in self._supported:
                flags["output_filepath"] = _OUTPUTS
            if job.settings.delegate != "cpu" and "use_profiler" in self._supported:
                flags["model_runtime_info_output_file"] = _PARTITIONS  # LiteRT 2.x says nowhere else what it delegated
            ((log, timing),) = self._launch([job], [flags])
            timing.delegation = self._delegation(job, log, self._partitions(flags))
            if "output_filepath" in flags:
                timing.outputs = self._device.pull(_OUTPUTS)
                if len(timing.outputs) < interface(job.file).least_output_bytes:
                    raise TransientError(f"The outputs are cut short on {self._device}. Free some storage on it.")
        return timing

    def time_many(self, jobs: Sequence[Job]) -> list[Timing]:
        """One script runs them all. A slice that the delegate declines runs on the CPU, as in the whole model."""
        with self._device.lock():
            return [timing for _, timing in self._launch(jobs, self._flags(jobs, _SLICE_WARMUP_S))] if jobs else []

    def profile(self, job: Job) -> Profile | None:
        with self._device.lock():
            (flags,) = self._flags([job], _WARMUP_S)
            wanted: Flags = {
                "enable_op_profiling": "true",
                "use_profiler": "true",
                "allow_dynamic_profiling_buffer_increase": "true",
                "max_profiling_buffer_entries": 16384,
                "op_profiling_output_mode": "proto",
                "op_profiling_output_file": _PROFILE,
                "export_model_runtime_info": "true",
                "model_runtime_info_output_file": _PARTITIONS,
            }
            flags |= {name: value for name, value in wanted.items() if name in self._supported}
            if "use_profiler" in flags:  # it profiles the warm-up too, and only the first inference can be taken out
                flags |= {"warmup_runs": 1, "warmup_min_secs": 0}
            ((log, _),) = self._launch([job], [flags])
            partitions = self._partitions(flags)
            delegation = self._delegation(job, log, partitions)
            if "op_profiling_output_file" in flags:
                rows, _ = self._read(_PROFILE, read_profile)
            else:
                rows = log.table.rows() if log.table and log.table.complete else []
        return Profile(rows, [nodes for _, nodes in partitions] or None, delegation) if rows else None

    def _problem(self, settings: Settings) -> str | None:
        if settings not in self._problems:
            problem = None
            if settings.delegate != "cpu" and f"use_{settings.delegate}" not in self._supported:
                remedy = (
                    "Name an iPhone" if settings.delegate == "coreml" else f"Give a build that has it {CHOOSE_BINARY}"
                )
                problem = f"The benchmark_model on {self._device} has no {settings.delegate} delegate. {remedy}."
            elif settings.cores:
                done = self._device.shell(f"{_pinning(settings)}grep Cpus_allowed: /proc/self/status")
                granted = re.search(r"Cpus_allowed:\s+([0-9a-f,]+)", done.output)
                if done.exit_code == 127:
                    problem = f"{self._device} has no taskset, which came with Android 6. Leave out --affinity."
                elif not granted or int(granted[1].replace(",", ""), 16) != _mask(settings):
                    problem = f"{self._device} does not offer all of cores {settings.affinity}. Change --affinity."
            self._problems[settings] = problem
        return self._problems[settings]

    def _flags(self, jobs: Sequence[Job], warmup_s: float) -> list[Flags]:
        if not self._supported:
            self.prepare([])
        for job in jobs:
            if problem := self._problem(job.settings):
                raise DeviceError(problem)
        takes_inputs = "input_layer_value_files" in self._supported
        inputs = [job.inputs if takes_inputs else () for job in jobs]
        files = [self._binary, *(job.file for job in jobs), *(file for each in inputs for file in each)]
        remote = dict(zip(files, self._files.put(files), strict=True))
        self._program = remote[self._binary]
        return [
            job_flags(job, remote[job.file], [remote[file] for file in each], self._supported, warmup_s)
            for job, each in zip(jobs, inputs, strict=True)
        ]

    def _execute(self, commands: list[str], timeout_s: float) -> list[tuple[int, str]]:
        """Each command's exit code and output, up to the first that fails."""
        mark = uuid.uuid4().hex[:8]
        run = f'launch() {{ "$@" & echo $! >{RUNNING}; wait $!; c=$?; echo {mark}${{c}}{mark}; [ $c = 0 ] || exit; }}'
        script = [f"rm -f {WORK}/outputs {WORK}/*.pb", run, *(f"launch {command}" for command in commands)]
        parts = self._device.shell("\n".join(script), timeout_s).output.split(mark)
        results = [(int(code), output) for output, code in zip(parts[::2], parts[1::2], strict=False)]
        if not results or (len(results) < len(commands) and not results[-1][0]):
            raise TransientError(f"The shell on {self._device} ended early: {parts[-1].strip()[-200:]}")
        if results[-1][0] in (_HUNG_UP, _KILLED, _TERMINATED):
            raise TransientError(
                f"benchmark_model was killed on {self._device}, perhaps for lack of memory. "
                "Close other apps, or try a smaller input."
            )
        return results

    def _launch(self, jobs: Sequence[Job], flags: Sequence[Flags]) -> list[tuple[Log, Timing]]:
        commands = [
            _pinning(job.settings) + shlex.join([self._program, *(f"--{name}={value}" for name, value in each.items())])
            for job, each in zip(jobs, flags, strict=True)
        ]
        timeout_s = 120 + 2 * max(map(longest_phase_s, jobs)) + 30 * len(jobs)
        return [self._finished(code, output) for code, output in self._execute(commands, timeout_s)]

    def _finished(self, code: int, output: str) -> tuple[Log, Timing]:
        log = next(iter(read_logs(output)), Log())
        if code or not (timing := log.timing()):
            words = log.cause if code - 128 not in SIGNALS else f"{log.cause} It crashed ({SIGNALS[code - 128]})"
            words = words.strip() or _last_words(code, output)
            raise DeviceError(f"benchmark_model could not run the model on {self._device}: {with_remedy(words)}")
        if log.ignored_flags:
            names = ", ".join(flag.partition("=")[0] for flag in log.ignored_flags)
            raise DeviceError(
                f"The benchmark_model on {self._device} ignored {names}, so it measured something else. "
                f"Give another build {CHOOSE_BINARY}."
            )
        return log, timing

    def _read[T](self, remote: str, parse: Callable[[bytes], T]) -> T:
        try:
            return parse(self._device.pull(remote))
        except ValueError as error:
            raise TransientError(f"Cannot read {remote} on {self._device}: {error}. Free some storage.") from error

    def _partitions(self, flags: Flags) -> list[tuple[str, list[int]]]:
        return self._read(_PARTITIONS, read_partitions) if "model_runtime_info_output_file" in flags else []

    def _delegation(self, job: Job, log: Log, partitions: list[tuple[str, list[int]]]) -> Delegation | None:
        """The program falls back to the CPU and exits 0, so another delegate counts only where it is seen at work."""
        delegate = job.settings.delegate
        delegation = log.applied.get(delegate)
        if own := [nodes for name, nodes in partitions if delegate_named(name) == delegate]:
            delegation = delegation or log.delegation_of(delegate)
            delegation.delegated_nodes, delegation.partitions = sum(map(len, own)), len(own)
        if delegate != "cpu" and (not delegation or delegate in log.declined):
            raise DeviceError(" ".join(filter(None, [f"On {self._device}:", log.cause, took_no_nodes(delegate)])))
        return delegation


def _mask(settings: Settings) -> int:
    return sum(1 << core for core in settings.cores)


def _pinning(settings: Settings) -> str:
    return f"taskset {_mask(settings):x} " if settings.cores else ""


def _last_words(code: int, output: str) -> str:
    if code - 128 in SIGNALS:
        return f"it crashed ({SIGNALS[code - 128]})"
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("WARNING: linker")]
    return " ".join(lines[-2:])[:500] or f"it printed nothing and exited with {code}"
