"""Each kind of fault once. benchmarks/faults.py runs 200."""

import pytest

from tests.phone.faults import FAULTS, Scenario, run_scenario
from tests.phone.lab import MODELS


@pytest.mark.parametrize("seed", range(len(FAULTS)), ids=FAULTS)
def test_nothing_is_lost_or_wrong(lab, seed):
    scenario = Scenario.from_seed(seed)
    unaided = run_scenario(scenario, lab, [MODELS / "swish_se_float.tflite", MODELS / "two_io_float.tflite"])
    if scenario.fault != "disk full":  # the rest of a run may need no more room
        assert unaided == (scenario.fault not in ("unplugged", "tool killed"))
