"""A device with its runner: retries, and the conditions around each block of runs."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol

from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.device import Device
from deploytool.measure.plan import Plan
from deploytool.progress import say
from deploytool.results.format import Block, Comparison, Conditions, DeviceInfo, Run
from deploytool.runners.choose import Install, start_runner
from deploytool.runners.runner import Job, Runner, Timing

ATTEMPTS = 4
HOT_REDOS = 2
COOLING_POLL_S = 3


class DeviceLost(DeviceError):
    """Retries did not help."""


class Outcome(NamedTuple):
    """What is saved as one: a cell, or the two cells of a comparison."""

    runs: list[Run]
    comparison: Comparison | None = None


class Measured(NamedTuple):
    timing: Timing
    block: Block


Task = Callable[["Station", Iterable[Artifact], Plan], Iterator[Outcome]]


class Site(Protocol):
    """Where tasks run: a Station in this process, or one on a farm's agent."""

    info: DeviceInfo

    def prepare(self, plan: Plan) -> None: ...

    def run(self, task: Task, artifacts: Iterable[Artifact], plan: Plan) -> Iterator[Outcome]: ...

    def close(self) -> None: ...


class Station:
    runner: Runner
    version: str

    def __init__(self, device: Device, install: Install | None = None) -> None:
        self.device, self.info, self._install = device, device.info, install
        self._stays_hot = self._closed = False

    def prepare(self, plan: Plan) -> None:
        with self._locked():
            self.runner, self.version = self.attempt(
                lambda: start_runner(
                    self.device,
                    plan.settings,
                    plan.config,
                    choice=plan.runner,
                    binary=plan.binary,
                    install=self._install,
                )
            )

    def run(self, task: Task, artifacts: Iterable[Artifact], plan: Plan) -> Iterator[Outcome]:
        with self._locked():
            yield from task(self, artifacts, plan)

    def close(self) -> None:
        self._closed = True
        self.device.close()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            self.attempt(lambda: stack.enter_context(self.device.lock()))
            yield

    def attempt[T](self, step: Callable[[], T]) -> T:
        """Run a step again from its start each time that the device drops out and comes back."""
        for attempt in range(1, ATTEMPTS + 1):
            if self._closed:
                break
            try:
                return step()
            except TransientError as error:
                if attempt == ATTEMPTS or self._closed:
                    raise DeviceLost(f"{error} (tried {attempt} times)") from error
                say(f"{error} Trying again.")
                try:
                    self.device.recover()
                except DeviceError as lost:
                    raise DeviceLost(str(lost)) from lost
        raise DeviceLost("The run was interrupted.")

    def conditions(self) -> Conditions:
        return self.attempt(self.device.conditions)

    def cool_down(self, limit_s: float) -> Conditions:
        """Wait for throttling to end. A device that outlasted one wait gets no other until it has been seen cool."""
        deadline, now = time.monotonic() + limit_s, self.conditions()
        if now.throttled and not self._stays_hot and limit_s:
            say(f"{self.info.name} is throttled; waiting up to {limit_s:g} s for it to cool.")
            while now.throttled and (left := deadline - time.monotonic()) > 0:
                time.sleep(min(COOLING_POLL_S, left))
                now = self.conditions()
        self._stays_hot = bool(now.throttled)
        return now

    def block(self, job: Job, before: Conditions) -> Measured:
        timing = self.attempt(lambda: self.runner.time(job))
        return Measured(timing, Block(timing.runs, timing.latency_ms, before, self.conditions()))

    def round(self, jobs: list[Job], cool_down_s: float) -> list[Measured | DeviceError]:
        """One block of each job, back to back. The device's signals, never a timing, decide whether it is redone."""
        redos = 0
        while True:
            results: list[Measured | DeviceError] = []
            try:
                now = self.cool_down(cool_down_s)
            except DeviceError as error:
                return [error] * len(jobs)
            for job in jobs:
                try:
                    results.append(measured := self.block(job, now))
                    now = measured.block.after or now
                except DeviceError as error:
                    results.append(error)
            hot = any(throttled(result.block) for result in results if isinstance(result, Measured))
            if not hot or self._stays_hot or redos == HOT_REDOS:
                return results
            redos += 1


def throttled(block: Block) -> bool:
    return any(state and state.throttled for state in (block.before, block.after))
