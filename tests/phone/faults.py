"""One seeded fault during `bench` on two phones, and the checks that nothing was lost or wrong."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import deploytool
from deploytool.hardware.android_files import FOLDER
from deploytool.results import store
from tests.phone.cable import Cable

FAULTS = ("killed", "frozen", "rebooted", "unplugged", "disk full", "server restarted", "tool killed")
MOMENTS = ("push", "run", "pull")
SILENCE_S = 3
RUNS = 6
SLEEP_MS = (8, 3)  # of the phone that is hit, and of the other


@dataclass
class Scenario:
    fault: str
    moment: str
    through_server: bool
    seed: int

    @classmethod
    def from_seed(cls, seed):
        """Consecutive seeds go through every combination; the seed also picks the packet that the fault falls on."""
        fault, moment = FAULTS[seed % len(FAULTS)], MOMENTS[seed % len(MOMENTS)]
        return cls(fault, moment, seed % 2 == 0 or fault == "server restarted", seed)


class Injection:
    def __init__(self, scenario, lab, phone, models):
        self._scenario, self._lab, self._phone = scenario, lab, phone
        self._random = random.Random(scenario.seed)
        # Each model gives at least two pushes, four launches of two batches each, and five pulls.
        self._countdown = self._random.randrange({"push": 2, "run": 8, "pull": 5}[scenario.moment] * models)
        self._aftermath = None
        self.fired, self.tool = False, None

    def watch(self, towards_phone, payload):
        happening = {
            "push": towards_phone and b"DATA" in payload and b"launch()" not in payload and b"md5sum" not in payload,
            "run": not towards_phone and b"Running benchmark" in payload,
            "pull": not towards_phone and payload.startswith(b"DATA"),
        }[self._scenario.moment]
        if not happening or self.fired:
            return None
        self._countdown -= payload.count(b"Running benchmark") or 1
        self.fired = self._countdown < 0
        return getattr(self, "_" + self._scenario.fault.replace(" ", "_")) if self.fired else None

    def _later(self, seconds, action):
        self._aftermath = threading.Timer(seconds, action)
        self._aftermath.start()

    def _unplugged(self):
        self._phone.kill()
        return True

    def _killed(self):
        self._phone.kill()
        self._later(self._random.uniform(0, 1), self._phone.start)
        return True

    def _frozen(self):
        self._phone.freeze()
        time.sleep(SILENCE_S * self._random.uniform(1.1, 1.6))  # the rest of the packet waits too
        self._phone.thaw()

    def _rebooted(self):
        self._phone.kill()
        if files := sorted(self._phone.path(FOLDER).glob("*"), key=lambda file: file.stat().st_ctime_ns):
            files[-1].write_bytes(bytes(files[-1].stat().st_size))  # it had not reached the disk
        self._phone.set_properties({"init.svc.bootanim": "running"})
        self._phone.start()
        self._later(self._random.uniform(0.5, 2), lambda: self._phone.set_properties({"init.svc.bootanim": "stopped"}))
        return True

    def _disk_full(self):
        with suppress(OSError), self._phone.path("/data/filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(2**16)):
                pass

    def _server_restarted(self):
        self._lab.kill_server()  # deploytool must start it again

    def _tool_killed(self):
        os.kill(self.tool.pid, signal.SIGKILL)

    def mend(self):
        if self._aftermath:
            self._aftermath.join()
        if self._scenario.fault == "unplugged":
            self._phone.start()
        self._phone.path("/data/filler").unlink(missing_ok=True)


def check_cells(runs, phones):
    """A stand-in's time says which phone ran which file, so a cut, damaged or misplaced run shows."""
    sleeps = {phone.serial: sleep for phone, sleep in zip(phones, SLEEP_MS, strict=True)}
    for run in runs:
        if run.status == "failed":
            assert run.error, run
            assert (run.latency_ms.mean, run.layers) == (None, []), run
            continue
        expected = sleeps[run.device.id] + run.size_bytes // 1000 / 1000
        assert all(
            abs(ms - expected) < 1e-6 for ms in (run.latency_ms.best, run.latency_ms.mean, run.latency_ms.worst)
        ), run
        assert run.runs == RUNS, run
        assert (run.layer_method, bool(run.layers)) == ("profiler", True), run
        assert not run.accuracy or run.device_error < 1e-3, run


def run_scenario(scenario, lab, models):
    """Raises AssertionError on any loss. Returns whether the first attempt finished every cell by itself."""
    phones = victim, other = lab.phone(storage_mb=16), lab.phone("SM-G950F")
    for phone, sleep in zip(phones, SLEEP_MS, strict=True):
        phone.behave(sleep_ms=sleep)
    injection, out = Injection(scenario, lab, victim, len(models)), lab.folder / "result"
    with Cable(lab.port(), victim, injection.watch) as cable:
        if scenario.through_server:
            lab.server(cable, other)
        lab.patch.setenv("DEPLOYTOOL_ADB_TIMEOUT", str(SILENCE_S))
        devices = [cable.address, other.address]
        options = {"devices": devices, "variants": "float", "runs": RUNS, "benchmark_binary": lab.binary, "out": out}
        options["layers"] = "profiler"
        if scenario.fault == "tool killed":
            words = [
                f"--{name.replace('_', '-')}={options[name]}" for name in ("runs", "benchmark_binary", "out", "layers")
            ]
            words += ["--variant=float", *(f"--device={device}" for device in devices), *models]
            injection.tool = subprocess.Popen(
                [sys.executable, "-m", "deploytool", "bench", *words], stderr=subprocess.DEVNULL
            )
            assert injection.tool.wait(600) == -signal.SIGKILL
            first = store.load(out) if (out / store.FILE_NAME).exists() else None
            assert not first or not first.complete
        else:
            first = deploytool.bench(models, **options)
            assert len(first.runs) == len(phones) * len(models)
        assert injection.fired, "the fault never fell"
        injection.mend()

        before = first.runs if first else []
        check_cells(before, phones)
        failed = [run for run in before if run.status == "failed"]
        may_fail = scenario.fault in ("unplugged", "disk full")
        assert all(may_fail and run.device.id == victim.serial for run in failed), failed
        if scenario.fault == "disk full":
            assert all("storage" in run.error for run in failed), failed
        if first and first.exit_code == 0:
            return True

        final = deploytool.bench(models, resume=True, **options)
        check_cells(final.runs, phones)
        assert (final.exit_code, len(final.runs)) == (0, len(phones) * len(models)), final.runs
        assert all(run in final.runs for run in before if run.status == "ok"), "a finished cell was measured again"
        assert store.load(out) == final
        return False
