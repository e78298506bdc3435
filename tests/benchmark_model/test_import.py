import json
from pathlib import Path

import pytest

import deploytool
from deploytool import InputError
from tests.benchmark_model.test_log import CASES, LOG, RECORDED
from tests.phone.lab import MODELS
from tests.phone.samples import public_samples
from tests.support import cli, needs_samples


def imported(text, encoding="utf-8", **options):
    Path("run.log").write_text(text, encoding=encoding)
    return deploytool.import_logs("run.log", **options)


def test_the_command():
    Path("a.log").write_text(LOG)
    done = cli("import", "a.log", "--device", "Pixel <4>", "--out", "out", "--json")
    (run,) = json.loads(done.stdout)["runs"]
    assert done.returncode == 0
    assert (run["model"], run["variant"], run["delegate"], run["threads"]) == ("net", "int8", "gpu", 2)
    assert run["latency_ms"] == {"best": 1.9, "mean": 51.9605, "worst": 2500}
    assert [(row["names"], row["best_ms"]) for row in run["layers"]] == [(["a", "b"], None), (["c:0"], None)]
    assert "Pixel &lt;4&gt;" in Path("out/report.html").read_text()
    assert cli("import", "a.log", "--out", "out").returncode == 2


@public_samples("benchmark_model", "linker")
def test_public_logs(path, expected):
    result = deploytool.import_logs([path])
    (run,) = result.runs
    assert (run.status, result.exit_code) == (("ok", 0) if expected["status"] == "ok" else ("failed", 3))
    assert run.latency_ms.mean == (expected.get("avg_us") and pytest.approx(expected["avg_us"] / 1e3))
    assert len(run.layers) == expected.get("op_rows", 0)
    assert ("ends before" in (run.error or "")) == (expected["status"] == "truncated")


@needs_samples
@pytest.mark.parametrize("case", CASES)
def test_rows_map_to_the_models_layers(case):
    model, folder = RECORDED / f"models/{case}.tflite", RECORDED / case
    results = [
        deploytool.import_logs(folder / "proto.stdout", model=model, profile=folder / "proto.profile.pb"),
        deploytool.import_logs(folder / "csv.stdout", model=model, profile=folder / "csv.profile.csv"),
        deploytool.import_logs([folder / "text.stderr", folder / "text.stdout"], model=model),
        deploytool.import_logs(RECORDED / f"litert_{case}/profiler.stderr", model=model),
    ]
    (proto,), *others = (result.runs for result in results)
    assert proto.variant == case.rpartition("_")[2]
    assert any(row.best_ms is not None for row in proto.layers)
    assert all(row.match != "none" for row in proto.layers)
    for (run,) in others:
        assert [row.names for row in run.layers] == [row.names for row in proto.layers]
        assert all(row.best_ms is None for row in run.layers)
        assert run.delegation == proto.delegation


@needs_samples
def test_files_that_do_not_belong_together():
    log, profile = RECORDED / "swish_se_int8/proto.stdout", RECORDED / "swish_se_int8/proto.profile.pb"
    with pytest.raises(InputError, match="Give the file that was run"):
        deploytool.import_logs(log, model=MODELS / "swish_se_float.tflite")
    with pytest.raises(InputError, match="covers 20 runs and the log 50"):
        imported(LOG, profile=profile)
    with pytest.raises(InputError, match="not a profile"):
        imported(LOG, profile=MODELS / "swish_se_float.tflite")
    with pytest.raises(InputError, match="goes after --profile"):
        deploytool.import_logs(profile)
    with pytest.raises(InputError, match="SOFTMAX op is not in --model"):
        imported(LOG, model=MODELS / "swish_se_float.tflite")
    assert not Path("deploytool-results").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(encoding):
    assert imported(LOG + "é\n", encoding).runs == imported(LOG).runs


def test_a_fallback_to_the_cpu_is_not_a_gpu_time():
    lines = [line for line in LOG.splitlines() if "elegate" not in line]
    (run,) = imported(
        "\n".join([*lines[:4], "WARN: GPU acceleration is unsupported on this platform.", *lines[4:]])
    ).runs
    assert (run.status, run.latency_ms.mean) == ("failed", None)
    assert "took no nodes" in run.error


def test_repeated_runs_are_all_kept():
    result = imported(LOG * 2 + LOG[: LOG.index("INFO: count=50")])
    assert [(run.variant, run.status) for run in result.runs] == [
        ("int8", "ok"),
        ("int8 #2", "ok"),
        ("int8 #3", "failed"),
    ]


@pytest.mark.parametrize("text", ["", "Dear diary, the model failed me.\n"])
def test_what_is_not_a_log(text):
    with pytest.raises(InputError, match="holds no output of benchmark_model"):
        imported(text)
    with pytest.raises(InputError, match="Cannot read absent"):
        deploytool.import_logs("absent")
