"""One runner, against each way of reaching an app."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from deploytool import apps
from deploytool.config import Config
from deploytool.errors import DeviceError, InputError, TransientError
from deploytool.hardware.discovery import find_devices
from deploytool.hardware.host import HostDevice
from deploytool.runners.app import AppRunner
from deploytool.runners.runner import Job, Settings
from tests.apps.phones import android_phone
from tests.phone.lab import MODELS

TWO_IO, INT8 = MODELS / "two_io_float.tflite", MODELS / "swish_se_int8.tflite"


@pytest.fixture
def android(android_app, native, lab):
    phone = android_phone(lab, android_app, native)
    with closing(find_devices([phone.address], Config())[0]) as device:
        apps.install_on(device, app=android_app / "build/app.apk")
        yield phone, device


@pytest.fixture(params=["android", "xcrun", "pymobiledevice3"])
def runner(request):
    if request.param == "android":
        return AppRunner(request.getfixturevalue("android")[1])
    return AppRunner(request.getfixturevalue("iphone")(request.param, command=request.getfixturevalue("ios_app"))[1])


def host_answers(model):
    """Input files, and the outputs that this computer's LiteRT gives for them."""
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    files = []
    for index, detail in enumerate(interpreter.get_input_details()):
        values = np.random.default_rng(index).normal(size=detail["shape"]).astype(detail["dtype"])
        interpreter.set_tensor(detail["index"], values)
        values.tofile(f"input {index}")
        files.append(Path(f"input {index}"))
    interpreter.invoke()
    outputs = [interpreter.get_tensor(detail["index"]).ravel() for detail in interpreter.get_output_details()]
    return tuple(files), np.concatenate(outputs)


def test_times_a_model_and_returns_its_answers(runner):
    assert runner.prepare([Settings()]) == "2.16.1"
    inputs, expected = host_answers(TWO_IO)
    timing = runner.time(Job(TWO_IO, runs=7, inputs=inputs))
    assert timing.runs == len(timing.samples_ms) == 7
    assert 0 < timing.latency_ms.best <= timing.latency_ms.mean <= timing.latency_ms.worst
    assert timing.startup_ms > 0
    assert 10e6 < timing.peak_memory_bytes < 2e9
    np.testing.assert_allclose(np.frombuffer(timing.outputs, np.float32), expected, atol=1e-5)
    assert (timing.delegation.delegate, timing.delegation.delegated_nodes, timing.delegation.nodes) == ("XNNPACK", 5, 5)
    assert runner.profile(Job(TWO_IO)) is None


def test_many_files_and_a_bad_one(runner):
    jobs = [Job(TWO_IO, runs=2), Job(INT8, Settings(threads=2), runs=3), Job(TWO_IO, runs=4, warmup=0)]
    assert [timing.runs for timing in runner.time_many(jobs)] == [2, 3, 4]
    Path("cut.tflite").write_bytes(INT8.read_bytes()[:9000])
    with pytest.raises(DeviceError, match=r"could not run cut\.tflite .*(?i:flatbuffer)"):
        runner.time_many([jobs[0], Job(Path("cut.tflite"))])


def test_inputs_of_the_wrong_size_are_refused(runner):
    Path("short").write_bytes(b"1234")
    with pytest.raises(DeviceError, match="bytes"):
        runner.time(Job(TWO_IO, inputs=(Path("short"), Path("short"))))


def test_settings_that_an_app_cannot_honour(iphone):
    runner = AppRunner(iphone()[1])
    with pytest.raises(InputError, match="--affinity"):
        runner.prepare([Settings(affinity="0")])
    with pytest.raises(DeviceError, match=r"no nnapi delegate. It has cpu, gpu, coreml"):
        runner.prepare([Settings("nnapi")])
    with pytest.raises(InputError, match="phones only"):
        AppRunner(HostDevice())


def test_android_launches_once_for_many_files_and_leaves_nothing(android):
    _, device = android
    AppRunner(device).time_many([Job(TWO_IO, runs=1)] * 20)
    assert len(device.shell("cat /data/launches").output.split()) == 1
    assert device.shell("ls /sdcard/Android/media/*/").output == ""


def test_android_never_passes_the_cpu_off_as_a_delegate(android):
    runner = AppRunner(android[1])
    with pytest.raises(DeviceError, match="NNAPI delegate of Galaxy S6 took none"):  # it is absent before Android 8.1
        runner.time(Job(TWO_IO, Settings("nnapi")))
    with pytest.raises(DeviceError, match="GpuDelegate"):
        runner.time(Job(TWO_IO, Settings("gpu")))


def test_android_crash_is_noticed(android):
    phone, device = android
    phone.install("app", "kill -SEGV $$")
    with pytest.raises(DeviceError, match="crashed"):
        AppRunner(device).time(Job(TWO_IO))


def test_android_5_gets_the_app_when_it_is_missing(android_app, native, lab):
    phone = android_phone(lab, android_app, native, android=5)
    with closing(find_devices([phone.address], Config())[0]) as device:
        with pytest.raises(DeviceError, match=f"deploytool app install --device {phone.serial}"):
            AppRunner(device).prepare([])
        runner = AppRunner(device, lambda device: apps.install_on(device, app=android_app / "build/app.apk"))
        assert runner.prepare([]) == "2.16.1"
        assert runner.time(Job(INT8, runs=2)).delegation.delegated_nodes > 0


def test_ios_pushes_a_model_once_and_again_if_it_vanishes(iphone, ios_app):
    tool, device = iphone(command=ios_app)
    runner = AppRunner(device)
    runner.time(Job(TWO_IO))
    runner.time(Job(TWO_IO))
    assert len(tool.calls(".data")) == 1
    assert sorted(file.suffix for file in tool.box.iterdir()) == [".data", ".job", ".log", ".report"]
    shutil.rmtree(tool.box)
    assert runner.time(Job(TWO_IO, runs=3)).runs == 3
    AppRunner(device).prepare([])
    assert not list(tool.box.glob("*.data"))


def test_ios_conditions_come_from_the_app(iphone, ios_app):
    _, device = iphone(command=["env", "THERMAL_STATUS=3", *ios_app])
    assert device.conditions().thermal_status is None
    AppRunner(device).prepare([])
    assert (device.conditions().thermal_status, device.conditions().throttled) == (3, True)


@pytest.mark.parametrize("program", ["xcrun", "pymobiledevice3"])
def test_ios_failures(iphone, program):
    tool, device = iphone(program, command=["false"])
    with pytest.raises(DeviceError, match="crashed"):
        AppRunner(device).time(Job(TWO_IO))
    tool.set(report={"format": 2, "tasks": "in some new form"})
    with pytest.raises(DeviceError, match=r"another release.*app install"):
        AppRunner(device).prepare([])
    tool.set(apps=["com.example.other"])
    with pytest.raises(DeviceError, match=r"not on iPhone.*app install"):
        AppRunner(device).prepare([])
    tool.set(udid=None, listing="{}" if program == "xcrun" else "[]")
    with pytest.raises(TransientError, match="Lost"):
        AppRunner(device).time(Job(TWO_IO))


@pytest.mark.parametrize(
    ("delegate", "log", "expected"),
    [
        ("coreml", "INFO: CoreML delegate: 4 nodes delegated out of 5 nodes, with 1 partitions.", (4, 5)),
        ("coreml", "INFO: CoreML delegate: 0 nodes delegated out of 5 nodes, with 0 partitions.", "took none"),
        ("gpu", "3 operations will run on the GPU, and the remaining 2 operations will run on the CPU.", (3, 5)),
        ("gpu", "No operations will run on the GPU, and all 5 operations will run on the CPU.", "took none"),
    ],
)
def test_ios_delegates_are_credited_with_what_they_took(iphone, delegate, log, expected):
    runner = AppRunner(iphone(report={"tasks": [{"samples_ms": [1.5], "log": log}]})[1])
    job = Job(TWO_IO, Settings(delegate), runs=1)
    if isinstance(expected, str):
        with pytest.raises(DeviceError, match=expected):
            runner.time(job)
    else:
        delegation = runner.time(job).delegation
        assert (delegation.delegated_nodes, delegation.nodes) == expected


def test_a_run_that_is_cut_short_is_no_result(iphone):
    with pytest.raises(DeviceError, match="1 of 50 runs"):
        AppRunner(iphone(report={"tasks": [{"samples_ms": [1.5]}]})[1]).time(Job(TWO_IO))
