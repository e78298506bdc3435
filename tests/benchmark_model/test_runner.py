"""The runner, on a stand-in phone."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from deploytool.config import Config
from deploytool.errors import DeviceError, TransientError
from deploytool.graph.file import dump, load
from deploytool.hardware.discovery import find_devices
from deploytool.runners.benchmark_model.runner import BenchmarkModelRunner, BinaryUnusable
from deploytool.runners.runner import Job, Settings
from tests.phone.lab import MODELS

INT8, TWO_IO = MODELS / "swish_se_int8.tflite", MODELS / "two_io_float.tflite"
GPU = Settings("gpu")


@pytest.fixture
def start(lab):
    def start(binary=lab.binary, android=7, **behaviour):
        phone = lab.phone(android=android)
        phone.behave(**behaviour)
        (device,) = find_devices([phone.address], Config())
        runner = BenchmarkModelRunner(device, binary, Config())
        runner.prepare([Settings()])
        return runner

    return start


def test_real_inputs_give_the_right_outputs(lab, reach):
    interpreter, inputs = Interpreter(str(TWO_IO)), []
    interpreter.allocate_tensors()
    for number, detail in enumerate(interpreter.get_input_details()):
        value = np.random.default_rng(number).normal(size=detail["shape"]).astype(np.float32)
        interpreter.set_tensor(detail["index"], value)
        inputs.append(Path(f"it's: input, {number}"))
        value.tofile(inputs[-1])
    interpreter.invoke()
    expected = np.concatenate(
        [interpreter.get_tensor(each["index"]).ravel() for each in interpreter.get_output_details()]
    )

    runner = BenchmarkModelRunner(reach(lab.phone()), lab.binary, Config())
    assert runner.prepare([Settings()]).startswith("classic ")
    timing = runner.time(Job(TWO_IO, runs=7, inputs=tuple(inputs)))
    assert timing.runs == 7
    assert timing.startup_ms > 0
    assert timing.peak_memory_bytes > 0
    np.testing.assert_allclose(np.frombuffer(timing.outputs, np.float32), expected, atol=1e-5)


@pytest.mark.parametrize(("program", "android"), [("classic", 12), ("old", 5), ("litert", 7)])
def test_each_program_profiles(start, program, android):
    profile = start(program=program, android=android).profile(Job(INT8, runs=5))
    assert (profile.rows[-1].kind, profile.rows[-1].node) == ("SOFTMAX", 27)
    assert profile.rows[0].calls == 2  # the conversions at each end, in two partitions
    assert (profile.rows[1].best_ms is not None) == (program == "classic")
    assert profile.partitions == (None if program == "old" else [list(range(27)), [28]])


@pytest.mark.parametrize("program", ["classic", "litert"])
def test_a_delegate_counts_only_if_it_took_nodes(start, program):
    assert start(program=program, gpu="opaque").time(Job(INT8, GPU, 2)).delegation.delegate == "GPU"
    for state in ("absent", "declines"):
        with pytest.raises(DeviceError, match="gpu delegate is unavailable or took no nodes"):
            start(program=program, gpu=state).time(Job(INT8, GPU, 2))


def test_settings_that_cannot_work_fail_alone(start):
    runner, nnapi = start(program="litert"), Settings("nnapi")
    runner.prepare([Settings(), nnapi])
    for step in (lambda: runner.prepare([nnapi]), lambda: runner.time(Job(INT8, nnapi))):
        with pytest.raises(DeviceError, match="has no nnapi delegate"):
            step()


def test_threads_and_affinity_reach_the_program(start):
    Path("spy").write_text(
        "#!/bin/sh\n[ $1 = --help ] && echo '--graph=\n--enable_op_profiling=' && exit 1\n"
        "echo STARTING!; echo ERROR: $* $(grep Cpus_allowed_list /proc/self/status); exit 1"
    )
    runner, core = start(Path("spy")), max(os.sched_getaffinity(0))
    with pytest.raises(DeviceError, match=rf"--num_threads=3 .*Cpus_allowed_list: {core}\."):
        runner.time(Job(INT8, Settings(threads=3, affinity=str(core))))
    with pytest.raises(DeviceError, match="does not offer all of cores"):
        runner.time(Job(INT8, Settings(affinity=f"{core},1000")))
    with pytest.raises(DeviceError, match="no taskset"):
        start(android=5).time(Job(INT8, Settings(affinity="0")))


def test_many_files_in_one_script(start, monkeypatch):
    runner, files = start(sleep_ms=1), []
    for number in range(12):
        files.append(Path(f"{number}.tflite"))
        files[-1].write_bytes(TWO_IO.read_bytes().ljust(4000 + 1000 * number, b"\0"))
    shell, calls = runner._device.shell, []
    monkeypatch.setattr(runner._device, "shell", lambda *args: calls.append(args) or shell(*args))
    timings = runner.time_many([Job(file, GPU, 2) for file in files])
    assert [timing.latency_ms.mean for timing in timings] == pytest.approx([1.004 + n / 1000 for n in range(12)])
    assert len(calls) == 3  # see what is there, check what was pushed, run


def test_an_op_that_cannot_run_is_named(start):
    model = load(TWO_IO)
    code = model.operatorCodes[0]
    code.builtinCode = code.deprecatedBuiltinCode = 32
    code.customCode = b"MyOwnOp"
    Path("custom.tflite").write_bytes(dump(model))
    with pytest.raises(DeviceError, match=r"unresolved custom op: MyOwnOp.*Replace that layer"):
        start().time(Job(Path("custom.tflite")))


@pytest.mark.parametrize(
    ("behaviour", "kind", "words"),
    [
        ({"ignores": ["num_threads"]}, DeviceError, "ignored --num_threads"),
        ({"crash": signal.SIGSEGV}, DeviceError, r"crashed \(segmentation fault\)"),
        ({"crash": 9}, TransientError, "was killed"),
    ],
)
def test_a_bad_run_gives_no_timing(start, behaviour, kind, words):
    with pytest.raises(DeviceError, match=words) as raised:
        start(**behaviour).time(Job(INT8, runs=2))
    assert raised.type is kind


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'CANNOT LINK EXECUTABLE: cannot locate symbol \"sigfillset\"' >&2; exit 1", "sigfillset.*newer Android"),
        ("kill -ILL $$", "illegal instruction.*another processor"),
        ("echo usage: something else", "something else.*--benchmark-binary"),
    ],
)
def test_a_program_that_does_not_start(start, script, words):
    Path("program").write_text(f"#!/bin/sh\n{script}\n")
    with pytest.raises(BinaryUnusable, match=words):
        start(Path("program"))
