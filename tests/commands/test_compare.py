import json
from pathlib import Path

import deploytool
from tests.graphs import Builder, chain
from tests.support import cli


def test_a_much_slower_candidate_regresses_and_its_layer_is_named(tmp_path):
    base, slow = chain(tmp_path / "base.tflite", 3, 32), chain(tmp_path / "slow.tflite", 3, 32, slow=1)
    done = cli("compare", base, slow, "--device", "host", "--runs", 5, "--out", "out")
    result = json.loads(Path("out/result.json").read_text())
    (comparison,) = result["comparisons"]
    assert (done.returncode, comparison["verdict"]) == (1, "regressed")
    assert 5 < comparison["low_percent"] <= comparison["change_percent"] <= comparison["high_percent"]
    assert comparison["layers"][0]["names"] == ["conv1"]
    assert [len(run["blocks"]) for run in result["runs"]] == [comparison["pairs"]] * 2
    assert Path("out/report.html").exists()


def test_a_faster_candidate_passes_and_only_it_is_held_to_budgets(tmp_path):
    slow, quick = chain(tmp_path / "slow.tflite", 3, 32, slow=1), chain(tmp_path / "quick.tflite", 3, 32)
    Path("deploytool.toml").write_text("[[budgets]]\nsize_mb = 0.03\n")
    result = deploytool.compare(slow, quick, devices="host", runs=5, out="out")
    assert (result.exit_code, [check.run for check in result.budgets]) == (0, [1])
    assert deploytool.compare(slow, quick, devices="host", out="out", resume=True).runs == result.runs


def test_an_inserted_layer_is_the_only_new_one_though_it_renumbers_the_tensors(tmp_path):
    builder = Builder()
    builder.conv("conv1", builder.conv("conv0", builder.conv("inserted", builder.input)))
    pair = chain(tmp_path / "base.tflite", 2), builder.save(tmp_path / "new.tflite")
    (comparison,) = deploytool.compare(*pair, devices="host", runs=2, threshold=900).comparisons
    assert [change.names for change in comparison.layers if not (change.base_ms and change.candidate_ms)] == [
        ["inserted"]
    ]


def test_keras_files_are_compared_variant_by_variant(net):
    variants = ["float", "int8"]
    result = deploytool.compare(net[0], net[0], devices="host", variants=variants, threshold=900, runs=5, layers="none")
    assert [(result.runs[c.base].variant, result.runs[c.candidate].variant, c.verdict) for c in result.comparisons] == [
        (variant, variant, "pass") for variant in variants
    ]
    assert result.comparisons[0].confidence == 1 - 0.05 / 3 / 2
