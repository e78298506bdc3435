"""The stand-in benchmark_model, against recordings of the real programs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from deploytool.runners.benchmark_model.flags import supported_flags
from deploytool.runners.benchmark_model.log import read_logs
from deploytool.runners.benchmark_model.tables import read_partitions, read_profile
from tests.phone.benchmark_model import FLAGS
from tests.support import SAMPLES, needs_samples

pytestmark = needs_samples
RECORDED = SAMPLES / "recorded"


def replay(lab, run):
    """Run the stand-in as the real program was run. Return both logs, the real one first."""
    real = RECORDED / run
    shutil.copytree(RECORDED / "models", "models", copy_function=shutil.copyfile)
    Path("here").mkdir()
    for values in real.parent.glob("*a.bin"):
        shutil.copyfile(values, Path("here", values.name))
    Path("behaviour").write_text(json.dumps({"program": "litert" if run.startswith("litert") else "classic"}))
    arguments = [word for word in json.loads(real.with_suffix(".argv").read_text())[1:] if "output_proto" not in word]
    environment = os.environ | {"BEHAVIOUR": "../behaviour"}
    done = subprocess.run([lab.binary, *arguments], cwd="here", env=environment, capture_output=True, text=True)
    assert done.returncode == int(real.with_suffix(".exit").read_text())
    text = real.with_suffix(".stdout").read_text() + real.with_suffix(".stderr").read_text()
    return read_logs(text)[0], read_logs(done.stdout + done.stderr)[0]


def shape(rows):
    return [(row.node, row.tensors, row.delegate_index, row.calls, row.kind.split(" (")[0]) for row in rows]


@pytest.mark.parametrize("case", ["swish_se_int8", "two_io_float", "seg_float"])
def test_protocol_buffers(lab, case):
    replay(lab, f"{case}/proto")
    real, ours = (
        read_profile((folder / "proto.profile.pb").read_bytes()) for folder in (RECORDED / case, Path("here"))
    )
    assert (shape(ours[0]), ours[1]) == (shape(real[0]), real[1])
    real, ours = ((folder / "proto.runtime_info.pb").read_bytes() for folder in (RECORDED / case, Path("here")))
    assert read_partitions(ours) == read_partitions(real)


@pytest.mark.parametrize("run", ["swish_se_int8/text", "litert_swish_se_int8/profiler"])
def test_tables(lab, run):
    real, ours = replay(lab, run)
    assert shape(ours.table.rows()) == shape(real.table.rows())
    assert ours.timing().runs == real.timing().runs


@pytest.mark.parametrize("name", ["values", "values_reversed"])
def test_inputs_bind_by_position(lab, name):
    replay(lab, f"two_io_values/{name}")
    real, ours = (
        np.fromfile(folder / f"{name}.output.bin", "f") for folder in (RECORDED / "two_io_values", Path("here"))
    )
    np.testing.assert_allclose(ours, real, atol=1e-5)


@pytest.mark.parametrize(
    "run", ["misc/unknown_flag", "misc/use_gpu", "misc/missing_model", "litert_misc/classic_flags"]
)
def test_warnings_and_failures(lab, run):
    real, ours = replay(lab, run)
    assert (ours.ignored_flags, ours.declined, ours.failure is None) == (
        real.ignored_flags,
        real.declined,
        real.failure is None,
    )


def test_its_flags_are_real():
    real = supported_flags((RECORDED / "misc/help.stderr").read_text())
    assert set(FLAGS["classic"].split()) - real == {"use_nnapi"}  # the recorded build is not for Android
