"""The real host runner, on a device whose thermal state is scripted."""

import itertools

import pytest

from deploytool.config import Budget, Config
from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.host import HostDevice
from deploytool.measure import station as station_module
from deploytool.measure.bench import bench_task
from deploytool.measure.budgets import check_budgets
from deploytool.measure.compare import compare_task
from deploytool.measure.plan import Plan
from deploytool.measure.station import Station, throttled
from deploytool.results.format import Conditions, Result
from tests.graphs import chain


class Scripted(HostDevice):
    def __init__(self, readings, then=False):
        super().__init__()
        self._readings = itertools.chain(readings, itertools.repeat(then))

    def conditions(self):
        if isinstance(reading := next(self._readings), Exception):
            raise reading
        return Conditions(0, throttled=reading)


@pytest.fixture
def measure(tmp_path, monkeypatch):
    monkeypatch.setattr(station_module, "COOLING_POLL_S", 0.01)
    artifact = Artifact("net", "float", chain(tmp_path / "net.tflite"))

    def measure(device, task=bench_task, cool_down_s=60):
        station, plan = Station(device), Plan(runs=3, layers="none", cool_down_s=cool_down_s)
        station.prepare(plan)
        (outcome,) = station.run(task, [artifact] * (1 if task is bench_task else 2), plan)
        return outcome

    return measure


def test_a_block_that_ends_throttled_is_redone_after_cooling(measure):
    (run,) = measure(Scripted([False, True, True, True])).runs
    assert (run.runs, [throttled(block) for block in run.blocks], run.notes) == (3, [False] * 3, [])


def test_a_device_that_stays_hot_labels_the_timing_and_fails_no_budget(measure):
    (run,) = measure(Scripted([], then=True), cool_down_s=0.05).runs
    assert all(map(throttled, run.blocks))
    (check,) = check_budgets(Result(runs=[run]), Config(budgets=[Budget(latency_ms=1e-6)]))
    assert check.verdict == "inconclusive"


def test_a_device_that_stays_hot_makes_a_comparison_inconclusive(measure):
    comparison = measure(Scripted([False] * 6, then=True), compare_task, cool_down_s=0.05).comparison
    assert (comparison.verdict, comparison.change_percent) == ("inconclusive", None)
    assert "throttled" in comparison.reason


def test_a_brief_loss_is_retried(measure):
    (run,) = measure(Scripted([False, TransientError("Gone."), TransientError("Gone.")])).runs
    assert (run.status, run.runs) == ("ok", 3)


@pytest.mark.parametrize("error", [TransientError("Gone."), DeviceError("Gone.")])
def test_a_cell_that_loses_its_device_half_way_has_no_timing(measure, error):
    (run,) = measure(Scripted([False] * 4, then=error)).runs
    assert (run.status, run.latency_ms.mean, run.blocks) == ("failed", None, [])
    assert "Gone." in run.error
