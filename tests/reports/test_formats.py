"""The terminal, Markdown, JUnit, CSV and DataFrames."""

import csv
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import deploytool
from deploytool.reports.layers import align, by_block, by_op
from deploytool.reports.panels import panels_of
from deploytool.reports.terminal import show
from deploytool.results import store
from deploytool.results.format import (
    Accuracy,
    Block,
    Comparison,
    Conditions,
    Delegation,
    DeviceInfo,
    GraphCost,
    Latency,
    Layer,
    LayerChange,
    LayerError,
    Result,
    Run,
)
from deploytool.results.merge import merge
from tests.reports.made import (
    HOST,
    HOSTILE,
    PIXEL,
    bench,
    budgeted,
    compared,
    failed,
    hostile,
    layer,
    run,
    sustained,
    tuned,
)
from tests.support import cli


def rows_of(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_everything_fits_80_columns_with_no_figure_cut(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    wide = [run(ms=12345.6, threads=n, affinity="f0", layers=[layer("long_name" * 20, 9876.5)]) for n in (1, 2, 4, 8)]
    show(merge([bench([HOST]), compared(), budgeted(), tuned(), sustained(), Result(runs=wide)]))
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "11111.0" in text
    assert "9876.500 100%" in text
    assert "\x1b" not in text


def test_a_narrow_encoding_and_control_codes_do_no_harm(tmp_path):
    store.save(Result(runs=[run(model="网络\x1b[2J[bold]x"), failed()]), tmp_path)
    done = cli("report", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert r"\u7f51\u7edc\x1b[2J[bold]x" in done.stdout


def test_the_reports_of_a_bench_load_nothing_heavy():
    modules = "deploytool.reports.files, deploytool.reports.terminal, deploytool.results.provenance"
    code = f"import sys, {modules}; print(sorted({{'numpy', 'pandas', 'tensorflow'}} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_what_was_not_measured_is_never_zero(written, shown):
    bare = Run(model="net", variant="float", status="ok", device=HOST, latency_ms=Latency(mean=3))
    bare.layers = [Layer(["a"], mean_ms=0.0001), Layer(["b"])]
    result = Result(runs=[bare, run("int8", device=HOST)])
    assert "float — 3.00 — 1.00x — —" in shown(result)
    assert "a <0.001" in shown(result)
    row = rows_of(written(result) / "runs.csv")[0]
    assert (row["best_ms"], row["mean_ms"], row["size_bytes"]) == ("", "3", "")
    assert deploytool.dataframe(result, "layers").mean_ms.isna().tolist() == [False, True]


def test_markdown_keeps_names_as_text(written):
    source = (written(hostile()) / "summary.md").read_text("utf-8")
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert {block.content.strip() for block in blocks if block.type == "html_block"} == {
        "<details><summary>Slowest layers</summary>",
        "</details>",
    }
    assert HOSTILE in [token.content.replace("\u2060", "") for token in inline]
    assert not any(live in source for live in ("@everyone", "#1", "://"))


def test_a_long_summary_keeps_its_verdict_within_a_comment(written):
    many = bench([DeviceInfo(str(n), f"Phone {n}", "android") for n in range(90)], 8)
    text = (written(merge([many, compared()])) / "summary.md").read_text("utf-8")
    assert 50_000 < len(text) < 65_536
    assert "1 of 1 comparison regressed" in text[:200]
    assert text.endswith("see report.html.\n")


@pytest.mark.parametrize(
    ("result", "tests", "failures", "errors", "skipped"),
    [
        (bench(), 3, 0, 0, 0),
        (compared("pass"), 3, 0, 0, 0),
        (compared("regressed"), 3, 1, 0, 0),
        (compared("inconclusive"), 3, 0, 1, 0),
        (budgeted(), 5, 1, 1, 0),
        (Result(runs=[run(), failed()]), 2, 0, 1, 0),
        (Result(runs=[run()], complete=False), 2, 0, 1, 0),
        (tuned(), 6, 0, 0, 1),
        (tuned(None), 6, 1, 0, 1),
    ],
)
def test_junit_is_green_only_when_the_exit_code_is(written, result, tests, failures, errors, skipped):
    root = ElementTree.parse(written(result) / "junit.xml").getroot()
    assert [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")] == [
        tests,
        failures,
        errors,
        skipped,
    ]
    assert (failures + errors == 0) == (result.exit_code == 0)
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == tests


def test_xml_and_csv_keep_names_as_text(written):
    result = hostile()
    result.runs[-1].error = "bell\x07 null\x00"
    folder = written(result)
    root = ElementTree.parse(folder / "junit.xml")
    assert HOSTILE in root.find(".//testcase").get("classname")
    assert r"bell\x07 null\x00" in [error.text for error in root.iter("error")]
    assert rows_of(folder / "layers.csv")[1]["layer"] == "'" + HOSTILE
    assert deploytool.dataframe(result, "layers").layer[1] == HOSTILE


def test_dataframes(tmp_path):
    store.save(merge([bench(), compared(device=PIXEL), budgeted()]), tmp_path)
    runs = deploytool.dataframe(tmp_path)
    assert runs.ratio_to_float[1] == pytest.approx(1.25)
    layers = deploytool.dataframe(tmp_path, "layers")
    assert layers.groupby("run").mean_ms.sum()[2] == pytest.approx(runs.mean_ms[2])
    assert deploytool.dataframe(tmp_path, "comparisons")[["base_run", "run", "verdict"]].values.tolist() == [
        [3, 4, "regressed"]
    ]
    sizes = {
        name: len(deploytool.dataframe(tmp_path, name)) for name in ("samples", "blocks", "budgets", "layer_errors")
    }
    assert sizes == {"samples": 150, "blocks": 15, "budgets": 3, "layer_errors": 24}
    assert deploytool.dataframe(Result(runs=[failed()]), "layers").mean_ms.empty
    with pytest.raises(deploytool.InputError, match="Choose from runs, layers"):
        deploytool.dataframe(tmp_path, "cells")


def test_layers_that_are_fused_differently_stand_side_by_side(shown):
    fused = run(layers=[layer("conv+bn+relu", 6), layer("head", 4)])
    apart = run(
        "int8",
        8,
        layers=[layer("", 1, "QUANTIZE", match="none"), layer("conv+bn", 3), layer("relu", 2), layer("head", 2)],
    )
    opaque = run(delegate="gpu", layers=[layer("conv+bn+relu+head", 10, match="group")])
    text = shown(Result(runs=[fused, apart, opaque]))
    assert "conv + bn + relu + head (group) — — 10.000 100%" in text
    assert "conv + bn + relu 6.000 60% 5.000 62% —" in text
    assert "QUANTIZE (no layer) — 1.000 12% —" in text


def test_fake_quant_does_not_blur_the_other_variants_rows(shown):
    rows = [layer("conv+conv_bn", 6), layer("swish", 4)]
    blurred = run("fake-quant", layers=[layer("conv", 1), layer("conv_bn+swish", 9)])
    text = shown(Result(runs=[run(layers=rows), blurred, run("int8", layers=rows)]))
    assert "conv + _bn 6.000 60% 1.000 10% 6.000 60% swish 4.000 40% — 4.000 40%" in text


def test_tensor_names_are_shortened(shown):
    names = ["net/relu/Relu6;net/bn/batchnorm/add_1;net/conv/convolution;net/conv/Squeeze"]
    assert "relu + bn + conv 10.000" in shown(Result(runs=[run(layers=[Layer(names, mean_ms=10)])]))


def test_tensors_line_up_though_their_op_numbers_shift(shown):
    before = run(layers=[layer("net/conv/op0;net/bn/op0", 6), layer("net/head/op1", 4)])
    after = run("int8", layers=[layer("net/pad/op0", 2), layer("net/conv/op1;net/bn/op1", 5), layer("net/head/op2", 3)])
    assert "conv + bn 6.000 60% 5.000 50% head 4.000 40% 3.000 30% pad —" in shown(Result(runs=[before, after]))


def test_blocks_come_from_names():
    names = ["stem", "block_1_conv", "activation_7", "block_1_add", "block2a_conv", "head/dense", "dense_3"]
    cells = panels_of(Result(runs=[run(layers=[layer(f"base/{name}", 2**n) for n, name in enumerate(names)])]))[0].cells
    totals = {name: value.number for name, value in by_block(cells, align(cells)).rows}
    assert totals == {"block_1": 14, "block2a": 16, "head": 32, "other layers": 65}


times = st.none() | st.sampled_from([0.0, 1e-9, -0.01]) | st.floats(1e-4, 1e6)
counts = st.none() | st.integers(0, 10**10)
names = st.lists(st.sampled_from(["a", "b", "c_1_x", "d/e", "", "f;g/h"]), max_size=3)
latencies = st.builds(Latency, times, times, times)
readings = st.none() | st.builds(Conditions, st.floats(0, 2e9), times, throttled=st.none() | st.booleans())
layers = st.builds(
    Layer,
    names,
    times,
    times,
    times,
    names,
    st.sampled_from([None, "GPU"]),
    st.sampled_from(["exact", "group", "none"]),
    st.booleans(),
    counts,
    counts,
    counts,
    counts,
)
runs = st.builds(
    Run,
    model=st.sampled_from(["a", "b"]),
    variant=st.sampled_from(["float", "int8", "other"]),
    status=st.sampled_from(["ok", "ok", "failed"]),
    device=st.just(PIXEL),
    delegate=st.sampled_from([None, "cpu", "gpu"]),
    threads=st.sampled_from([None, 1, 2]),
    latency_ms=latencies,
    size_bytes=counts,
    delegation=st.none() | st.builds(Delegation, st.just("GPU"), counts, counts, counts, st.just({"ADD": 1})),
    accuracy=st.none()
    | st.builds(
        Accuracy,
        times,
        task=times,
        keras_task=times,
        layers=st.lists(st.builds(LayerError, names, st.floats(0, 9)), max_size=2),
    ),
    cost=st.none() | st.just(GraphCost(0, 0, 0, 0, [])),
    layers=st.lists(layers, max_size=6),
    blocks=st.lists(st.builds(Block, counts, latencies, readings, readings), max_size=3),
    samples_ms=st.lists(st.floats(0, 1e4), max_size=3),
)
seeded = settings(
    max_examples=120, phases=[Phase.generate], derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


@seeded
@given(st.lists(runs, max_size=4), st.booleans(), times, st.booleans())
def test_any_valid_result_can_be_drawn(written, shown, runs, sustained, change, compare):
    result = Result(runs=runs, sustained=sustained)
    if compare and len(runs) > 1:
        changes = [LayerChange([], change, None)]
        result.comparisons = [
            Comparison(
                base=0,
                candidate=1,
                verdict="pass",
                reason="",
                threshold_percent=0,
                change_percent=change,
                layers=changes,
            )
        ]
    folder = written(result)
    assert len(rows_of(folder / "runs.csv")) == len(runs)
    assert "None" not in shown(result) + (folder / "report.html").read_text("utf-8")


@seeded
@given(st.lists(st.lists(layers, min_size=1, max_size=6), min_size=1, max_size=3))
def test_lining_up_loses_no_row_and_counts_none_twice(tables):
    cells = panels_of(Result(runs=[run(layers=rows) for rows in tables]))[0].cells
    lines = align(cells)
    for column, rows in enumerate(tables):
        assert sorted(id(row) for line in lines for row in line.rows[column]) == sorted(map(id, rows))
        for table in (by_op(cells, lines), by_block(cells, lines)):
            total = sum(row[column + 1].number or 0 for row in table.rows)
            assert total == pytest.approx(sum(row.mean_ms or 0 for row in rows))
