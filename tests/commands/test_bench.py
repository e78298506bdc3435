import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import deploytool
from deploytool.graph import ir
from deploytool.results import store
from deploytool.runners.host import HostRunner
from deploytool.runners.runner import Job
from tests.graphs import Builder, chain
from tests.support import ROOT, cli

HOST = ("--device", "host")


def stored(folder="out"):
    return json.loads(Path(folder, "result.json").read_text())


def test_a_keras_file_runs_to_a_report(net):
    done = cli("bench", net[0], "--calibration", net[1], *HOST, "--runs", 7, "--out", "out", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout) == stored()
    assert stored()["format"] == 1
    runs = stored()["runs"]
    assert [(run["model"], run["variant"], run["status"]) for run in runs] == [
        ("net", variant, "ok") for variant in ("float", "fake-quant", "int8")
    ]
    for run in runs:
        assert (run["device"]["kind"], run["runs"], len(run["samples_ms"])) == ("host", 7, 7)
        assert run["latency_ms"]["mean"] == pytest.approx(np.mean(run["samples_ms"]))
        assert (run["latency_ms"]["best"], run["latency_ms"]["worst"]) == (
            min(run["samples_ms"]),
            max(run["samples_ms"]),
        )
        assert run["delegation"]["delegated_nodes"] == run["delegation"]["nodes"]
        assert run["startup_ms"] > 0 < run["peak_memory_bytes"]
        names = [row["names"] for row in run["layers"] if row["names"] != ["image"]]
        assert names == [["stem", "stem_bn", "stem_act"], ["depthwise"], ["wide"], ["head"]]
        assert all(row["best_ms"] <= row["mean_ms"] <= row["worst_ms"] for row in run["layers"])
    assert runs[0]["device_error"] < 1e-5 < runs[2]["device_error"] < 0.1
    assert "depthwise" in Path("out/report.html").read_text()


def test_with_no_arguments_and_no_phone_the_built_in_model_runs_on_the_host():
    if len(deploytool.devices()) > 1:
        pytest.skip("a real phone is attached")
    done = cli("bench", "--runs", 1, "--json")
    assert done.returncode == 0
    assert "measures the host" in done.stderr
    runs = json.loads(done.stdout)["runs"]
    assert [(run["model"], run["device"]["kind"], bool(run["accuracy"])) for run in runs] == [
        ("selection", "host", True)
    ] * 3


def test_a_warm_run_starts_no_converter(net):
    deploytool.bench(net[0], devices="host", calibration=net[1], runs=1)
    Path("tensorflow.py").write_text("raise SystemExit('imported')")
    done = cli("bench", net[0], "--calibration", net[1], "--runs", 1, *HOST, env=os.environ | {"PYTHONPATH": "."})
    assert done.returncode == 0


def test_without_calibration_data_quantised_variants_have_times_but_no_accuracy(net):
    runs = deploytool.bench(net[0], devices="host", runs=2).runs
    assert [(run.status, run.file.timing_only) for run in runs] == [("ok", False), ("ok", True), ("ok", True)]
    assert [(run.accuracy, run.device_error) for run in runs[1:]] == [(None, None)] * 2


def test_threads_affinity_and_delegates_are_axes_and_one_failed_cell_spares_the_rest(tmp_path):
    core = str(min(os.sched_getaffinity(0))) if sys.platform == "linux" else "any"
    axes = ("--threads", 1, "--threads", 2, "--delegate", "cpu", "--delegate", "gpu", "--affinity", core)
    done = cli("bench", chain(tmp_path / "net.tflite"), *HOST, *axes, "--runs", 2, "--out", "out")
    assert done.returncode == 3
    cells = {(run["delegate"], run["threads"]): run for run in stored()["runs"]}
    assert {cell: run["status"] for cell, run in cells.items()} == {
        ("cpu", 1): "ok",
        ("cpu", 2): "ok",
        ("gpu", 1): "failed",
        ("gpu", 2): "failed",
    }
    assert cells["gpu", 1]["latency_ms"] == {"best": None, "mean": None, "worst": None}
    assert "no gpu delegate" in done.stdout


def test_a_stored_result_is_not_overwritten_unasked(tmp_path):
    arguments = ("bench", chain(tmp_path / "net.tflite"), *HOST, "--runs", 1, "--out", "out")
    cli(*arguments)
    first = stored()
    assert (cli(*arguments).returncode, stored()) == (2, first)
    assert cli(*arguments, "--overwrite").returncode == 0
    assert stored()["id"] != first["id"]


def test_each_run_gets_a_new_folder_and_namesakes_stay_apart(tmp_path):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        chain(Path(folder, "net.tflite"))
    for _ in range(2):
        result = deploytool.bench(["a/net.tflite", "b/net.tflite", "a/net.tflite"], devices="host", runs=1)
    assert [run.model for run in result.runs] == ["a/net.tflite", "b/net.tflite"]
    assert len(list(Path("deploytool-results").glob("*/result.json"))) == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_finished_cells_and_resumes(tmp_path, stop):
    quick, slow = chain(tmp_path / "quick.tflite"), chain(tmp_path / "slow.tflite", 2, 256, slow=0)
    command = [sys.executable, "-m", "deploytool", "bench", quick, slow, *HOST, "--runs", "200", "--out", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not Path("out/result.json").exists():
            assert process.poll() is None
            time.sleep(0.01)
        with pytest.raises(deploytool.InputError, match="Another deploytool"):
            deploytool.bench(quick, devices="host", out="out", overwrite=True)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    before = store.load("out")
    assert ([run.model for run in before.runs], before.complete) == (["quick"], False)
    assert Path("out/report.html").exists() == (stop != signal.SIGKILL)
    after = deploytool.bench([quick, slow], devices="host", runs=1, out="out", resume=True)
    assert (after.runs[0], after.runs[1].model, after.exit_code) == (before.runs[0], "slow", 0)


def test_resume_measures_a_changed_file_again(tmp_path):
    (old,) = deploytool.bench(chain(tmp_path / "net.tflite", 2), devices="host", runs=1, out="out").runs
    (new,) = deploytool.bench(chain(tmp_path / "net.tflite", 3), devices="host", runs=1, out="out", resume=True).runs
    assert (len(old.layers), len(new.layers)) == (2, 3)


def test_sustained_mode_runs_blocks_for_the_time_asked(tmp_path):
    result = deploytool.bench(chain(tmp_path / "net.tflite"), devices="host", sustain=0.02)
    (run,) = result.runs
    assert result.sustained
    assert run.blocks[-1].after.at - run.blocks[0].before.at >= 1.1
    assert run.runs == sum(block.runs for block in run.blocks)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["absent.keras"], 2, "does not exist"),
        (["cut.tflite"], 2, "cut short"),
        (["text.tflite"], 2, "text.tflite"),
        (["net.tflite", "--runs", "0"], 2, "--runs"),
        (["net.tflite", "--threads", "0"], 2, "--threads"),
        (["net.tflite", "--delegate", "tpu"], 2, "Choose from"),
        (["net.tflite", "--affinity", "7-4"], 2, "--affinity"),
        (["net.tflite", "--affinity", "999"], 2, "--affinity"),
        (["net.tflite", "--layers", "all"], 2, "--layers"),
        (["net.tflite", "--resume"], 2, "--out"),
        (["net.tflite", "--suite", "nightly"], 2, "nightly"),
        (["net.tflite", "--out", "net.tflite"], 2, "output folder"),
        (["net.tflite", "--delegate", "gpu"], 3, "no gpu delegate"),
        (["net.tflite", "--device", "s6"], 3, "s6"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, code, words):
    Path("cut.tflite").write_bytes(chain(tmp_path / "net.tflite").read_bytes()[:1000])
    Path("text.tflite").write_text("not a model")
    done = cli("bench", *arguments, *HOST)
    assert (done.returncode, done.stderr.count("Error:")) == (code, 1)
    assert words in done.stderr
    assert not Path("deploytool-results").exists()


def test_an_op_that_the_runtime_lacks_fails_the_cell_with_its_name(tmp_path):
    model = deploytool.graph.file.load(chain(tmp_path / "net.tflite"))
    model.operatorCodes[0] = ir.schema.OperatorCodeT(32, "Magic", 1, 32)
    Path("net.tflite").write_bytes(deploytool.graph.file.dump(model))
    (run,) = deploytool.bench("net.tflite", devices="host").runs
    assert run.status == "failed"
    assert "Magic" in run.error


def test_a_file_with_open_sides_is_timed_at_the_size_that_it_stores(tmp_path):
    builder = Builder(side=24)
    output = builder.conv("conv", builder.input, filters=2)
    builder.input.signature, output.signature = [-1, -1, -1, 8], [-1, -1, -1, 2]
    assert len(HostRunner().time(Job(builder.save(tmp_path / "net.tflite"), runs=1)).outputs) == 24 * 24 * 2 * 4


def test_an_output_whose_size_depends_on_the_data_is_computed_and_timed():
    types = ir.schema.TensorType
    x, mask, found = (
        ir.Tensor((1, 64)),
        ir.Tensor((1, 64), types.BOOL),
        ir.Tensor((1, 2), types.INT64, signature=[-1, 2]),
    )
    nodes = [ir.Node("GREATER", [x, ir.constant(0)], [mask]), ir.Node("WHERE", [mask], [found])]
    Path("net.tflite").write_bytes(ir.write(ir.Graph(nodes, [x], [found], ["x"], ["found"])))
    (run,) = deploytool.bench("net.tflite", devices="host", runs=2).runs
    assert (run.status, [row.ops for row in run.layers]) == ("ok", [["GREATER"], ["WHERE"]])


def test_inputs_and_outputs_are_in_the_graphs_order_whatever_the_signatures(tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    file = ROOT / "tests/phone/models/two_io_float.tflite"
    interpreter, inputs = Interpreter(str(file)), []
    interpreter.allocate_tensors()
    for number, detail in enumerate(interpreter.get_input_details()):
        interpreter.set_tensor(detail["index"], values := np.random.default_rng(number).random((1, 8), np.float32))
        values.tofile(inputs.append(tmp_path / f"{number}.bin") or inputs[-1])
    interpreter.invoke()
    expected = np.concatenate([interpreter.get_tensor(d["index"])[0] for d in interpreter.get_output_details()])
    outputs = HostRunner().time(Job(file, runs=1, inputs=tuple(inputs))).outputs
    np.testing.assert_allclose(np.frombuffer(outputs, np.float32), expected, rtol=1e-5)
