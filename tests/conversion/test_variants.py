"""One model, traced once, through every variant and option."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import deploytool
from deploytool.api.models import resolve_source
from deploytool.conversion import pipeline
from deploytool.conversion.pipeline import convert_model
from deploytool.conversion.recipe import VARIANTS, Recipe
from deploytool.graph import file
from deploytool.graph.layers import op_layers
from tests.conversion.models import classifier, error, op_kinds, pixels, run
from tests.support import cli


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("net")
    model, x = classifier(), pixels(40)
    model.save(folder / "net.keras")
    np.save(folder / "x.npy", x)
    options = {"calibration": folder / "x.npy"}
    made = deploytool.convert(folder / "net.keras", variants=VARIANTS, out=folder / "out", **options)
    files = {artifact.variant: artifact for artifact in made}
    return SimpleNamespace(path=folder / "net.keras", x=x, y=model(x).numpy(), files=files, options=options)


@pytest.fixture
def children(monkeypatch):
    """Which kinds of child process get started."""
    started, real = [], pipeline.Child
    monkeypatch.setattr(pipeline, "Child", lambda target, *rest: started.append(target) or real(target, *rest))
    return started


def converters():
    return [p for p in psutil.Process().children(recursive=True) if "deploytool.conversion.child" in p.cmdline()]


@pytest.mark.parametrize(
    ("variant", "least", "most"),
    [("float", 0, 1e-5), ("fp16", 1e-5, 5e-3), ("dynamic", 1e-4, 0.05), ("fake-quant", 2e-3, 0.1), ("int8", 2e-3, 0.1)],
)
def test_each_variant_agrees_with_keras_as_far_as_it_says(net, variant, least, most):
    artifact = net.files[variant]
    assert artifact.path.name == f"net.{variant}.tflite"
    measured = error(run(artifact.path, image=net.x)["classes"], net.y)
    assert least <= measured < most
    assert artifact.accuracy.error == pytest.approx(measured, rel=0.5, abs=1e-5)
    assert (artifact.accuracy.samples, artifact.accuracy.held_out) == (10, True)
    assert artifact.file.sha256 == hashlib.sha256(artifact.path.read_bytes()).hexdigest()
    assert [int(part) for part in artifact.file.oldest_runtime.split(".")] <= [2, 4]


def test_int8_computes_in_integers_and_fake_quant_in_floats(net):
    for variant, kind in (("int8", np.int8), ("fake-quant", np.float32)):
        model = file.load(net.files[variant].path)
        graph = model.subgraphs[0]
        ops = [op for op in graph.operators if file.op_name(model, op) not in ("QUANTIZE", "DEQUANTIZE", "SOFTMAX")]
        assert {file.DTYPES[graph.tensors[op.outputs[0]].type] for op in ops} == {np.dtype(kind)}
    assert not {"HARD_SWISH", "SPACE_TO_BATCH_ND"} & set(op_kinds(net.files["int8"].path))
    assert net.files["int8"].file.rewrites == ["hard-swish-as-gate"]
    assert net.files["int8"].file.float_layers == ["classes"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_op_is_named_after_its_layers(net, variant):
    artifact = net.files[variant]
    assert artifact.layers == ["image", "rescale", "stem", "norm", "swish", "dilated", "pool", "drop", "classes"]
    names = op_layers(file.load(artifact.path), artifact.layers)
    assert all(names)
    assert ["rescale", "stem", "norm"] in names
    assert names[-1] == ["classes"]


def test_the_probe_is_a_sample_with_its_answer(net):
    probe = net.files["int8"].probe
    sample = np.fromfile(probe.inputs[0], np.float32).reshape(net.x.shape[1:])
    (index,) = np.flatnonzero((net.x == sample).all(axis=(1, 2, 3)))
    np.testing.assert_allclose(np.load(probe.expected)["arr_0"][0], net.y[index], atol=1e-5)


def test_the_record_beside_a_file_says_how_it_was_made(net):
    record = json.loads(net.files["int8"].path.with_suffix(".json").read_text())
    assert record["recipe"]["calibration"] == str(net.options["calibration"])
    assert record["model_sha256"] == hashlib.sha256(net.path.read_bytes()).hexdigest()
    assert {"tensorflow", "keras", "deploytool"} <= record["versions"].keys()
    assert [row["names"] for row in record["accuracy"]["layers"]][:2] == [["rescale", "stem", "norm"], ["swish"]]


def test_a_warm_run_starts_no_child_and_imports_no_tensorflow(net, children):
    deploytool.convert(net.path, **net.options)
    assert children == []
    code = "import sys, deploytool as d; d.convert(sys.argv[1], calibration=sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, net.path, net.options["calibration"]], text=True)
    assert not {"tensorflow", "keras"} & set(modules.split())


def test_further_recipes_need_no_tensorflow(net, children):
    (mixed,) = deploytool.convert(net.path, variants=["int8"], keep_float=["stem", "swish"], **net.options)
    assert mixed.file.float_layers == ["rescale", "stem", "norm", "swish", "classes"]
    assert mixed.accuracy.error < net.files["int8"].accuracy.error
    (plain,) = deploytool.convert(net.path, variants=["int8"], rewrites=False, **net.options)
    assert "HARD_SWISH" in op_kinds(plain.path)
    assert (plain.file.rewrites, plain.file.float_layers) == ([], [])
    assert children == [pipeline.DERIVER] * 2


@pytest.mark.parametrize("kind", ["int8", "uint8"])
def test_eight_bit_edges(net, kind):
    (artifact,) = deploytool.convert(net.path, variants=["int8"], io_type=kind, **net.options)
    interpreter = Interpreter(str(artifact.path))
    assert all(tensor["dtype"] != np.float32 for tensor in interpreter.get_tensor_details())
    (into,), (out,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert into["dtype"] == out["dtype"] == np.dtype(kind)
    rounded = np.rint(net.x / into["quantization"][0] + into["quantization"][1]).clip(
        np.iinfo(kind).min, np.iinfo(kind).max
    )
    answer = run(artifact.path, image=rounded.astype(kind))["classes"].astype(float)
    assert np.abs((answer - out["quantization"][1]) * out["quantization"][0] - net.y).max() < 1 / 256 < net.y.max() / 3
    assert artifact.probe.inputs[0].stat().st_size == net.x[0].size


def test_features_of_unlike_size_are_scaled_before_they_are_rounded():
    import keras

    sizes = np.logspace(-3, 3, 8)
    x = (np.random.default_rng(0).normal(size=(16, 8)) * sizes).astype(np.float32)
    scale = keras.layers.Normalization(mean=sizes / 10, variance=sizes**2, name="scale")
    model = keras.Sequential([keras.Input((8,), name="x"), scale, keras.layers.Dense(4, name="y")])
    (artifact,) = deploytool.convert(model, variants=["int8"], calibration=x)
    assert error(run(artifact.path, x=x)["y"], model(x)) < 0.05
    assert artifact.file.float_layers == ["scale"]


def test_task_accuracy_from_labels_or_a_metric(net, tmp_path):
    np.save("right.npy", net.y.argmax(1))
    np.savetxt("wrong.txt", net.y.argmin(1), fmt="%d")
    (tmp_path / "scores.py").write_text("def rows(labels, outputs):\n    return len(labels) + len(outputs)\n")

    def accuracy(**options):
        return deploytool.convert(net.path, variants=["float"], **net.options, **options)[0].accuracy

    right, wrong = accuracy(labels="right.npy"), accuracy(labels="wrong.txt")
    assert (right.metric, right.task, right.keras_task, wrong.task) == ("top-1", 1, 1, 0)
    assert accuracy(labels="right.npy", metric="scores.py:rows").task == 20
    assert accuracy(metric=lambda labels, outputs: outputs.sum()).task == pytest.approx(10)
    with pytest.raises(deploytool.InputError, match="3 labels for 40 samples"):
        accuracy(labels=np.zeros(3))


def test_images_take_their_scale_from_the_model(net, tmp_path):
    for index, sample in enumerate(net.x[:6].astype(np.uint8)):
        (tmp_path / f"images/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(sample).save(tmp_path / f"images/{index % 2}/{index}.PNG", "png")
    done = cli("convert", net.path, "--calibration", "images", "--labels", "images", "--out", "out", "--json")
    assert done.returncode == 0, done.stderr
    assert [(row["variant"], row["accuracy"]["samples"]) for row in json.loads(done.stdout)] == [
        (v, 6) for v in VARIANTS[:3]
    ]
    assert error(run(tmp_path / "out/net.int8.tflite", image=net.x[:6])["classes"], net.y[:6]) < 0.1


def test_without_data_only_bench_gets_int8(net, tmp_path):
    done = cli("convert", net.path, "--out", "out")
    assert (done.returncode, [path.name for path in tmp_path.glob("out/*.tflite")]) == (0, ["net.float.tflite"])
    refused = cli("convert", net.path, "--variant", "int8")
    assert (refused.returncode, "--calibration" in refused.stderr) == (2, True)
    made = list(convert_model(resolve_source(net.path), Recipe(timing_only=True)))
    assert [(a.error, a.accuracy, a.file.timing_only, bool(a.probe.expected)) for a in made] == [
        (None, None, False, True),
        (None, None, True, False),
        (None, None, True, False),
    ]


def test_a_useless_int8_file_is_an_error_and_the_rest_are_kept(net, tmp_path):
    spoilt = net.x[:8].copy()
    spoilt[:, 15, 15] = 1e7  # a corner that the first convolution never reads
    np.save("spoilt.npy", spoilt)
    done = cli("convert", net.path, "--calibration", "spoilt.npy", "--out", "out")
    assert done.returncode == 2
    assert "of the int8 file is constant where Keras's is not" in done.stderr
    assert [path.name for path in tmp_path.glob("out/*.tflite")] == ["net.float.tflite"]


def test_a_different_file_is_not_overwritten_unasked(net, tmp_path):
    for _ in range(2):
        deploytool.convert(net.path, out="out", **net.options)
    (tmp_path / "out/net.int8.tflite").write_text("mine")
    with pytest.raises(deploytool.InputError, match="--overwrite"):
        deploytool.convert(net.path, out="out", **net.options)
    assert (tmp_path / "out/net.int8.tflite").read_text() == "mine"
    deploytool.convert(net.path, out="out", overwrite=True, **net.options)
    assert (tmp_path / "out/net.int8.tflite").read_bytes() == net.files["int8"].path.read_bytes()


def test_a_damaged_cache_entry_is_made_again(net):
    recipe = Recipe(("fp16",), **net.options)
    (cached,) = convert_model(resolve_source(net.path), recipe)
    cached.path.write_bytes(b"")
    (again,) = convert_model(resolve_source(net.path), recipe)
    assert again.path.read_bytes() == net.files["fp16"].path.read_bytes()


def test_a_killed_run_leaves_no_child_and_two_runs_at_once_give_the_same_bytes(net, tmp_path):
    def start(out):
        command = [sys.executable, "-m", "deploytool", "convert", net.path, "--out", out, "--calibration"]
        environment = os.environ | {"DEPLOYTOOL_CACHE": str(tmp_path / "cache")}
        return psutil.Popen([*command, net.options["calibration"]], env=environment)

    for ending in (signal.SIGINT, signal.SIGKILL):
        victim = start("never")
        while len(orphans := victim.children()) < 2:
            assert victim.poll() is None
            time.sleep(0.02)
        victim.send_signal(ending)
        victim.wait()
        deadline = time.monotonic() + 200
        for orphan in orphans:
            with contextlib.suppress(psutil.NoSuchProcess):
                while orphan.status() != psutil.STATUS_ZOMBIE:
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
    assert [process.wait() for process in [start("a"), start("b")]] == [0, 0]
    for name in (f"{out}/net.{variant}.tflite" for out in "ab" for variant in VARIANTS[:3]):
        assert (tmp_path / name).read_bytes() == net.files[name.split(".")[1]].path.read_bytes()


def test_closing_the_generator_ends_its_children(net):
    made = convert_model(resolve_source(net.path), Recipe(("int8", "fake-quant"), keep_float=("pool",), **net.options))
    assert next(made).variant == "int8"
    assert converters()
    made.close()
    assert not converters()


def test_a_crash_loses_one_variant_only(net):
    recipe = Recipe(("int8", "fake-quant", "float"), keep_float=("dilated",), **net.options)
    made = convert_model(resolve_source(net.path), recipe)
    next(made)
    converters()[0].kill()
    assert [(a.path is None, a.error and "killed" in a.error) for a in made] == [(True, True), (False, None)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_tflite_file_is_taken_as_it_is(net, variant, tmp_path):
    (tmp_path / "plain.tflite").write_bytes(net.files[variant].path.read_bytes())
    (artifact,) = convert_model(resolve_source("plain.tflite"), Recipe(timing_only=True))
    assert (artifact.model, artifact.variant, artifact.path.name) == ("plain", variant, "plain.tflite")
    assert artifact.file.oldest_runtime == net.files[variant].file.oldest_runtime
    assert artifact.probe.inputs[0].stat().st_size == net.x[0].nbytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": ["int4"]}, "Choose from float, fake-quant"),
        ({"io_type": "int16"}, "--io-type cannot be"),
        ({"io_type": "int8", "variants": ["float"]}, "applies to the int8 variant"),
        ({"input_shape": "big"}, "Cannot read --input-shape"),
        ({"calibration": "absent.npy"}, "does not exist"),
        ({"calibration": "wide.npy"}, "has the shape 2x16x17x3, but input 'image' needs Nx16x16x3"),
        ({"calibration": "."}, "holds no images"),
        ({"pixel_scale": "0..1"}, "fed unchanged"),
        ({"keep_float": ["stme"]}, "nearest are stem"),
        ({"metric": "os:nothing"}, "names no function"),
    ],
)
def test_bad_options_are_refused_without_a_child(net, children, options, message):
    np.save("wide.npy", pixels(2, (16, 17, 3)))
    with pytest.raises(deploytool.InputError, match=message):
        deploytool.convert(net.path, **net.options | options)
    assert children == []
