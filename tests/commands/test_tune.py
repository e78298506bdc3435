import json
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import deploytool
from deploytool.outputs import sha256
from tests.support import cli


def outputs(file, samples):
    run = Interpreter(str(file)).get_signature_runner()
    return np.concatenate([run(image=sample[None])["head"] for sample in samples])


def test_the_winner_is_written_with_its_settings_and_measured_afresh(net):
    done = cli("tune", net[0], "--calibration", net[1], "--device", "host", "--runs", 3, "--out", "out", "--json")
    result = json.loads(done.stdout)
    winner = result["runs"].pop(result["tuning"]["winner"])
    assert (done.returncode, winner["variant"]) == (0, "tuned")
    assert sha256(Path("out/net.tuned.tflite")) == winner["file"]["sha256"]
    assert json.loads(Path("out/net.tuned.settings.json").read_text())["threads"] == winner["threads"]
    assert {"float", "int8", "fp16", "dynamic"} <= {run["variant"] for run in result["runs"]}
    twins = [run for run in result["runs"] if run["file"]["sha256"] == winner["file"]["sha256"]]
    assert twins
    assert all(run["samples_ms"] != winner["samples_ms"] for run in twins)


def test_a_tight_budget_is_kept_and_mixed_precision_is_tried(net):
    (exact,) = deploytool.convert(net[0], variants=["float"], out="exact")
    (int8,) = deploytool.convert(net[0], variants=["int8"], calibration=net[1], out="exact")
    budget = int8.accuracy.error * 0.8
    result = deploytool.tune(net[0], calibration=net[1], device="host", max_error=budget, threads=1, runs=3, out="out")
    assert any("in float" in run.variant and run.accuracy.error <= budget for run in result.runs)
    truth, tuned = (outputs(file, np.load(net[1])) for file in (exact.path, "out/net.tuned.tflite"))
    assert np.linalg.norm(tuned - truth) / np.linalg.norm(truth) <= budget * 1.05


def test_with_no_file_inside_the_budget_nothing_is_delivered(net):
    result = deploytool.tune(net[0], calibration=net[1], device="host", max_error=0, time_limit=0, runs=1, out="out")
    assert (result.exit_code, result.tuning.winner) == (1, None)
    assert not list(Path("out").glob("*.tflite"))


def test_calibration_data_is_required(net):
    done = cli("tune", net[0], "--device", "host")
    assert done.returncode == 2
    assert "--calibration" in done.stderr
