import json
import zipfile

import pytest

from deploytool.graph.file import load
from deploytool.graph.layers import op_layers
from deploytool.graph.partitions import execution_plan
from deploytool.measure.attribution import attribute, delegation
from deploytool.measure.rows import graph_cost
from deploytool.runners.benchmark_model.tables import read_partitions, read_profile
from deploytool.runners.host import HostRunner
from deploytool.runners.runner import Job, OpTime, Profile
from tests.graphs import Builder, chain, random_graph
from tests.support import SAMPLES, needs_samples

RECORDED = SAMPLES / "recorded"
CASES = "seg_float seg_int8 seg_batchnone_float mnv3_float mnv3_int8 swish_se_float swish_se_int8 two_io_float".split()  # noqa: SIM905


def keras_layers(case):
    def names(config, prefix):
        for layer in (entry["config"] for entry in config["layers"]):
            yield from names(layer, f"{layer['name']}/") if "layers" in layer else [prefix + layer["name"]]

    file = next(file for file in (RECORDED / "models").glob("*.keras") if case.startswith(file.stem))
    with zipfile.ZipFile(file) as archive:
        return list(names(json.loads(archive.read("config.json"))["config"], ""))


def recorded(case, run="proto"):
    rows, _ = read_profile((RECORDED / case / f"{run}.profile.pb").read_bytes())
    return Profile(rows), load(RECORDED / "models" / f"{case}.tflite"), keras_layers(case)


def xnnpack(*kinds):
    return Profile([OpTime(kind, 2.0**index, delegate_index=index) for index, kind in enumerate(kinds)])


def table(rows):
    return [(row.names, row.mean_ms, row.match) for row in rows]


@needs_samples
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("run", ["proto", "proto_noxnn"])
def test_every_recorded_microsecond_is_on_exactly_one_row(case, run):
    profile, model, layers = recorded(case, run)
    rows = attribute(profile, model, layers)
    assert sum(row.mean_ms for row in rows) == pytest.approx(sum(row.mean_ms for row in profile.rows), abs=1e-4)
    assert {name for row in rows for name in row.names} >= {
        name for names in op_layers(model, layers) for name in names
    }
    if all(row.calls == 1 for row in profile.rows):
        assert not [row.names for row in rows if row.match == "group"]


@needs_samples
def test_rows_that_xnnpack_adds_drops_and_fuses_land_on_their_layers():
    profile, model, layers = recorded("swish_se_float")
    rows = {tuple(row.names): row for row in attribute(profile, model, layers)}
    (depthwise,) = [row for row in profile.rows if "DWConv" in row.kind]
    assert rows["dw_pad", "dw"].mean_ms == pytest.approx(depthwise.mean_ms)
    assert (rows["dw_pad", "dw"].best_ms, rows["dw_pad", "dw"].extremes_are_bounds) == (depthwise.best_ms, False)
    assert rows["stem",].mean_ms == pytest.approx(sum(row.mean_ms for row in profile.rows[:3]))
    assert rows["stem",].extremes_are_bounds


@needs_samples
@pytest.mark.parametrize("case", ["seg_batchnone_float", "mnv3_int8"])
def test_a_row_merged_across_partitions_names_every_layer_in_it(case):
    """The host's profiler keeps apart the rows that benchmark_model merges, and so gives the truth."""
    merged, model, layers = recorded(case)
    apart = HostRunner().profile(Job(RECORDED / "models" / f"{case}.tflite", runs=1))
    for row in [row for row in merged.rows if row.calls > 1]:

        def names(profile, row=row):
            for other in profile.rows:
                same = (other.delegate_index, other.kind[:8]) == (row.delegate_index, row.kind[:8])
                other.mean_ms, other.samples_ms = float(same), []
            return {name for layer in attribute(profile, model, layers) if layer.mean_ms for name in layer.names}

        assert names(merged) >= names(apart)
    groups = [row for row in attribute(recorded(case)[0], model, layers) if row.match == "group"]
    assert groups
    assert all(row.best_ms is None for row in groups)


@needs_samples
@pytest.mark.parametrize("case", CASES)
def test_partitions_are_those_that_the_runtime_reports(case):
    profile, model, _ = recorded(case)
    reported = [nodes for _, nodes in read_partitions((RECORDED / case / "proto.runtime_info.pb").read_bytes())]
    plan = execution_plan(model, {row.node for row in profile.rows})
    assert [step for step in plan if isinstance(step, list)] == reported
    assert delegation(profile, model, "cpu").delegated_nodes == sum(map(len, reported))


@needs_samples
def test_a_shared_sub_model_has_one_row_for_both_calls():
    rows = attribute(*recorded("two_io_float"))
    assert (rows[0].names, rows[0].ops) == (["tower/fc", "tower/bn", "tower/act"], ["FULLY_CONNECTED"] * 2)


@pytest.mark.parametrize("seed", range(20))
def test_no_time_lands_on_a_layer_of_another_kind(seed, tmp_path):
    builder, outputs = random_graph(seed)
    file = builder.save(tmp_path / "net.tflite", *outputs)
    profile = HostRunner().profile(Job(file, runs=1, warmup=0))
    for row in profile.rows:
        row.mean_ms, row.samples_ms = float(row.kind.startswith(("Convolution", "Fully"))), []
    rows = attribute(profile, load(file), builder.layers)
    assert {name for row in rows for name in row.names} == set(builder.layers)
    assert all(row.mean_ms == row.ops.count("CONV_2D") for row in rows if row.match == "exact")
    assert sum(row.mean_ms for row in rows) == sum(node.kind == "CONV_2D" for node in builder.nodes)
    assert all((row.delegate is None) == (row.ops == ["L2_NORMALIZATION"]) for row in rows)


def test_a_missing_row_leaves_its_neighbours_unsure(tmp_path):
    model = load(chain(tmp_path / "net.tflite", 3))
    rows = attribute(xnnpack("Convolution (NHWC)", "Convolution (NHWC)"), model, ["conv0", "conv1", "conv2"])
    assert {row.match for row in rows} == {"group"}


def test_an_unknown_operator_names_both_layers_that_may_have_caused_it(tmp_path):
    model, conv = load(chain(tmp_path / "net.tflite", 3)), "Convolution (NHWC)"
    assert table(attribute(xnnpack(conv, "Novel (NC)", conv, conv), model, ["conv0", "conv1", "conv2"])) == [
        (["conv0"], 1, "exact"),
        (["conv0", "conv1"], 2, "group"),
        (["conv1"], 4, "exact"),
        (["conv2"], 8, "exact"),
    ]


def test_an_opaque_partition_is_one_group(tmp_path):
    builder = Builder()
    builder.outside("norm", builder.conv("b", builder.conv("a", builder.input)))
    model = load(builder.save(tmp_path / "net.tflite"))
    profile = Profile([OpTime("TfLiteGpuDelegateV2", 3, node=3), OpTime("L2_NORMALIZATION", 1, node=2)])
    rows = attribute(profile, model, builder.layers)
    assert table(rows) == [(["a", "b"], 3, "group"), (["norm"], 1, "exact")]
    assert [row.delegate for row in rows] == ["GPU", None]


def test_work_and_memory_follow_from_the_shapes(tmp_path):
    builder = Builder(side=10, channels=4)
    wide = builder.conv("wide", builder.input, filters=16)
    builder.add("skip", builder.conv("narrow", wide, filters=4, kernel=1), builder.input)
    cost = graph_cost(load(builder.save(tmp_path / "net.tflite")), builder.layers)
    assert cost.macs == 100 * (16 * 9 * 4 + 4 * 16)
    assert cost.weight_bytes == 4 * (16 * 9 * 4 + 16 + 4 * 16 + 4)
    assert (cost.peak_live_bytes, cost.peak_layer) == (4 * 100 * (4 + 16 + 4), ["narrow"])
