"""From a Keras file to a report, on a stand-in phone."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import deploytool
from deploytool.results import store
from tests.phone.lab import MODELS
from tests.phone.phone import wait_for
from tests.support import cli

KERAS, FLOAT, SMALL = MODELS / "swish_se.keras", MODELS / "swish_se_float.tflite", MODELS / "two_io_float.tflite"
SHAPE, LAYER = (64, 64, 3), "stem"
HOT = "Thermal Status: 3\n"


def test_bench_on_an_s6_with_right_wrong_and_opaque_delegates(lab, monkeypatch):
    """One test, so that the model is converted once."""
    phone = lab.phone("SM-G920F")
    phone.behave(gpu="opaque", nnapi="opaque", wrong=["nnapi"])
    lab.server(phone, lab.phone("SM-G950F"))
    Path("android_x86_64_benchmark_model").symlink_to(lab.binary)
    Path("android_aarch64_benchmark_model").symlink_to(lab.binary)
    monkeypatch.setenv("DEPLOYTOOL_BENCHMARK_MIRROR", Path.cwd().as_uri())
    monkeypatch.setenv("DEPLOYTOOL_CACHE", str(Path("cache").absolute()))
    np.save("samples.npy", np.random.default_rng(0).random((8, *SHAPE), np.float32))

    done = cli("bench", KERAS, "--device", "s6", "--calibration", "samples.npy", "--runs", 6, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "Galaxy S6" in done.stdout
    assert "Galaxy S6" in Path("out/report.html").read_text()
    runs = json.loads(Path("out/result.json").read_text())["runs"]
    assert [run["variant"] for run in runs] == ["float", "fake-quant", "int8"]
    for run in runs:
        assert (run["device"]["id"], run["device"]["kind"], run["runs"]) == (phone.serial, "android", 6)
        assert 0 < run["latency_ms"]["best"] <= run["latency_ms"]["mean"] <= run["latency_ms"]["worst"]
        assert run["device_error"] is not None
        assert run["blocks"][0]["before"]["temperature_c"] == 30.5
        assert run["delegation"]["delegated_nodes"] > 0
        assert any(LAYER in row["names"] and row["worst_ms"] for row in run["layers"])
    assert runs[0]["device_error"] < 1e-4

    result = deploytool.bench(
        KERAS, devices="s6", variants="float", delegates=["gpu", "nnapi"], calibration="samples.npy", runs=3
    )
    gpu, nnapi = sorted(result.runs, key=lambda run: run.delegate)
    assert (gpu.status, gpu.layer_method, gpu.delegation.delegate) == ("ok", "slices", "GPU")
    assert any(row.names[0] == LAYER and row.match == "exact" for row in gpu.layers)
    assert (nnapi.status, nnapi.latency_ms.mean, result.exit_code) == ("failed", None, 3)
    assert "Wrong answers" in nnapi.error


def test_a_gpu_that_is_not_there_fails_only_its_cell(lab):
    phone = lab.phone(android=5)
    phone.behave(program="old")
    options = {"devices": phone.address, "benchmark_binary": lab.binary, "runs": 3}
    cpu, gpu = deploytool.bench(FLOAT, delegates=["cpu", "gpu"], **options).runs
    assert (cpu.status, cpu.layer_method, gpu.status) == ("ok", "profiler", "failed")
    assert all(row.best_ms is None for row in cpu.layers)  # a text table has none
    assert "took no nodes" in gpu.error


def test_compare(lab):
    phone = lab.phone()
    phone.behave(sleep_ms=0.1)  # plus a microsecond per kB, so the larger file is twice as slow
    options = ("--device", phone.address, "--benchmark-binary", lab.binary, "--runs", 2, "--layers", "none", "--json")
    for candidate, code, verdict in ((FLOAT, 1, "regressed"), (SMALL, 0, "pass")):
        done = cli("compare", SMALL, candidate, *options)
        (comparison,) = json.loads(done.stdout)["comparisons"]
        assert (done.returncode, comparison["verdict"]) == (code, verdict)


def test_a_phone_that_stays_hot_gives_no_verdict(lab):
    phone = lab.phone(android=12)
    phone.behave(sleep_ms=0.1)
    phone.set_dump("thermalservice", HOT)
    result = deploytool.compare(
        SMALL, FLOAT, devices=phone.address, benchmark_binary=lab.binary, runs=2, cool_down=0.1, layers="none"
    )
    assert result.exit_code == 4


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--device", "pixel"], 3, "No attached phone matches"),
        (["--device", "s6"], 2, "matches several phones"),
        (["--device", "edge", "--benchmark-binary", "absent"], 2, "absent"),
        (["--device", "edge", "--benchmark-binary", "unlinkable"], 3, "needs a newer Android"),
    ],
)
def test_bad_input_is_refused_before_anything_is_converted(lab, arguments, code, words):
    lab.server(lab.phone("SM-G920F"), lab.phone("SM-G925F"))
    Path("unlinkable").write_text("#!/bin/sh\necho 'CANNOT LINK EXECUTABLE: cannot locate symbol \"stderr\"'; exit 1")
    done = cli("bench", KERAS, *arguments)
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr
    assert "onvert" not in done.stderr
    assert not Path("deploytool-results").exists()


def test_ctrl_c_keeps_what_is_done_and_stops_the_phone(lab):
    slow, quick = lab.phone(), lab.phone("SM-G950F")
    slow.behave(sleep_ms=500_000)
    lab.server(slow, quick)
    command = [sys.executable, "-m", "deploytool", "bench", SMALL, "--benchmark-binary", lab.binary, "--out", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tool:
        wait_for(Path("out/result.json").exists)
        tool.send_signal(signal.SIGINT)
        assert "Traceback" not in tool.communicate(timeout=150)[1]
    result = store.load("out")
    assert ([run.device.id for run in result.runs], result.complete, tool.returncode != 0) == (
        [quick.serial],
        False,
        True,
    )
    wait_for(lambda: slow.programs() == ["adbd"])
