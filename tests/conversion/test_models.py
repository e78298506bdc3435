"""The kinds of model that users bring."""

import importlib
import json
import shutil
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest

import deploytool
from deploytool import InputError
from deploytool.api.models import resolve_source
from deploytool.conversion.recipe import VARIANTS, Recipe
from deploytool.graph import file
from deploytool.graph.layers import op_layers
from tests.conversion.models import classifier, error, op_kinds, pixels, run
from tests.support import cli

RANDOM = np.random.default_rng(0)


@pytest.fixture
def keras():
    module = importlib.import_module("keras")
    module.utils.set_random_seed(0)
    return module


def load(path, **options):
    """What the child does with a file, here, where TensorFlow is loaded already."""
    from deploytool.conversion.tracing import loading

    return loading.load(resolve_source(path), Recipe(**options))


def to_file(traced):
    from deploytool.conversion.tracing.converter import to_tflite

    Path("traced.tflite").write_bytes(to_tflite(traced.frozen))
    return Path("traced.tflite")


def layers_of(path, layers):
    return op_layers(file.load(path), layers)


def test_an_object_with_several_inputs_and_nested_shared_and_custom_parts(keras):
    layers = keras.layers

    class Twice(keras.Layer):
        def compute_output_shape(self, shape):
            return shape

        def call(self, x):
            return 2 * x if keras.ops.mean(x) > -100 else x

    tower = keras.Sequential(
        [keras.Input((6,)), layers.Dense(8, "relu", name="dense"), layers.Dense(4, name="dense_1")], name="tower"
    )
    right, left = keras.Input((6,), name="right"), keras.Input((6,), name="left")
    tokens = keras.Input((5,), dtype="int32", name="tokens")
    words = layers.Embedding(400, 8, mask_zero=True, name="embed")(tokens)
    words = layers.MultiHeadAttention(2, 4, name="attend")(words, words)
    words = layers.Bidirectional(layers.GRU(2), name="read both ways")(layers.LayerNormalization(name="norm")(words))
    gap = keras.ops.abs(tower(left) - tower(right))
    score = layers.Dense(3, name="dense")(layers.Concatenate(name="join")([gap, words]))
    model = keras.Model([right, tokens, left], {"score": score, "gap": Twice(name="twice")(gap)}, name="pair")
    x = {
        "left": RANDOM.normal(size=(12, 6)),
        "tokens": RANDOM.integers(0, 400, (12, 5)),
        "right": RANDOM.random((12, 6)),
    }
    x["tokens"][::2, 3:] = 0
    np.savez_compressed("x.npz", **x)
    x = {name: value.astype("int32" if name == "tokens" else "float32") for name, value in x.items()}
    expected = {name: value.numpy() for name, value in model([x["right"], x["tokens"], x["left"]]).items()}

    made = deploytool.convert(model, variants=VARIANTS, calibration="x.npz")

    assert "call" not in vars(tower.layers[0])
    for artifact in made:
        answers = run(artifact.path, **x)
        for name in ("score", "gap"):
            assert error(answers[name], expected[name]) < (1e-5 if artifact.variant == "float" else 0.1)
        names = layers_of(artifact.path, artifact.layers)
        assert all(names)
    names = layers_of(made[0].path, made[0].layers)
    assert (names.count(["tower/dense"]), names.count(["tower/dense_1"]), names.count(["dense"])) == (2, 2, 1)
    assert {"attend", "read both ways", "twice", gap._keras_history.operation.name} <= {n for row in names for n in row}
    assert "WHILE" not in op_kinds(made[0].path)


def test_a_long_lstm_stays_a_loop_in_float(keras):
    stack = [keras.layers.Conv1D(4, 3, dilation_rate=2, name="conv"), keras.layers.LSTM(4, name="memory")]
    model = keras.Sequential([keras.Input((None, 2), name="series"), *stack, keras.layers.Dense(2, name="out")])
    model.save("long.h5")
    x = RANDOM.normal(size=(6, 80, 2)).astype(np.float32)
    np.save("x.npy", x)
    made = deploytool.convert("long.h5", variants=VARIANTS, calibration="x.npy", input_shape="80")
    for artifact in made:
        assert error(run(artifact.path, series=x)["out"], model(x)) < (1e-5 if artifact.variant == "float" else 0.1)
    assert made[2].file.float_layers == ["memory"]
    with pytest.raises(InputError, match=r"open shape 1x\?x2. Pass --input-shape"):
        load("long.h5")


def test_a_saved_model(keras):
    model, x = classifier(), pixels(4)
    model.export("exported", verbose=False)
    np.save("x.npy", x)
    exact, _, rounded = deploytool.convert("exported", calibration="x.npy")
    assert exact.path.name == "exported.float.tflite"
    assert error(*run(exact.path, image=x).values(), model(x)) < 1e-5
    assert error(*run(rounded.path, image=x).values(), model(x)) < 0.1
    assert "SPACE_TO_BATCH_ND" not in op_kinds(exact.path)
    assert ["rescale", "stem", "norm"] in layers_of(exact.path, exact.layers)


def test_a_saved_model_with_a_loop_over_an_open_batch(keras):
    model = keras.Sequential([keras.Input((5, 3), name="x"), keras.layers.LSTM(4), keras.layers.Dense(2)])
    model.export("exported", verbose=False)
    x = RANDOM.normal(size=(2, 5, 3)).astype(np.float32)
    assert error(*run(to_file(load("exported")), x=x).values(), model(x)) < 1e-5


@pytest.mark.parametrize("name", ["old.h5", "old.keras", "old"])
def test_keras_2_files(name):
    import tensorflow as tf
    import tf_keras

    layers = tf_keras.layers
    image = layers.Input((8, 8, 3), name="image")
    inner = tf_keras.Sequential(
        [layers.DepthwiseConv2D(3, name="conv/1"), layers.BatchNormalization(name="norm")], "inner"
    )
    rows = tf.reshape(inner(image)[:, 1:] * 2.0 + 1.0, (-1, 5, 18))
    model = tf_keras.Model(
        image,
        layers.Dense(2, name="out")(layers.GRU(4, name="memory")(rows))
        if name != "old"
        else layers.Dense(2, name="out")(rows),
    )
    model.save(name)
    traced, x = load(name), RANDOM.random((2, 8, 8, 3), np.float32)
    assert error(run(to_file(traced), image=x)["out"], model(x)) < 1e-5
    names = layers_of(Path("traced.tflite"), traced.interface.layers)
    assert names[0][0] == ("inner" if name == "old" else "inner/conv/1")
    assert names[-1] == ["out"]


def test_a_subclassed_model_in_mixed_precision_from_a_misnamed_file(keras):
    Path("parts.py").write_text(
        textwrap.dedent("""
        import keras

        class Net(keras.Model):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                self.grouped = keras.layers.Conv2D(4, 3, groups=2, name="grouped", dtype="mixed_float16")

            def call(self, x):
                return keras.ops.tanh(self.grouped(x))
        """)
    )
    from deploytool.conversion.user_code import import_named

    model, x = import_named("parts.py", "").Net(name="net"), RANDOM.random((2, 6, 6, 4), np.float32)
    expected = model(x).numpy().astype(np.float32)
    model.save("net.keras")
    shutil.move("net.keras", "NET.zip")
    traced = load("NET.zip", custom_objects="parts.py")
    assert error(run(to_file(traced), input=x)["output"], expected) < 2e-3
    assert layers_of(Path("traced.tflite"), traced.interface.layers) == [["grouped"], ["net"]]


def test_custom_layers_come_from_a_named_module_and_edits_to_it_count(keras):
    Path("factor.py").write_text("FACTOR = 2\n")
    Path("mine.py").write_text(
        "import keras\nfrom factor import FACTOR\n"
        "class Boost(keras.Layer):\n    def call(self, x):\n        return x * FACTOR\n"
    )
    boost = type("Boost", (keras.Layer,), {"call": lambda self, x: x, "__module__": "__main__"})
    keras.Sequential([keras.Input((2,), name="x"), boost(name="boost")]).save("boost.keras")
    with pytest.raises(InputError, match=r"Boost.*--custom-objects"):
        load("boost.keras")
    for factor in (2, 30):
        Path("factor.py").write_text(f"FACTOR = {factor}\n")
        (artifact,) = deploytool.convert("boost.keras", custom_objects="mine")
        assert run(artifact.path, x=np.ones((1, 2), np.float32))["boost"].tolist() == [[factor, factor]]


@pytest.mark.parametrize(("library", "name"), [("keras", "a.keras"), ("keras", "a.h5"), ("tf_keras", "a.h5")])
def test_stored_code_runs_only_when_allowed(library, name):
    keras = importlib.import_module(library)
    layer = keras.layers.Lambda(lambda x: [__import__("pathlib").Path("ran").touch(), x * 2][1], (2,), name="sly")
    keras.Sequential([keras.Input((2,)), layer]).save(name)
    Path("ran").unlink(missing_ok=True)
    with pytest.raises(InputError, match=r"'sly'.*--allow-code"):
        load(name)
    assert not Path("ran").exists()
    assert load(name, allow_code=True).run([np.ones((1, 2), np.float32)])[0].tolist() == [[2, 2]]


def test_a_saved_model_that_writes_files_is_not_run():
    import tensorflow as tf

    module = tf.Module()
    module.serve = tf.function(
        lambda x: [tf.io.write_file("ran", ""), x * 2][1], [tf.TensorSpec((1, 2))], autograph=False
    )
    tf.saved_model.save(module, "sly")
    for allowed in (False, True):
        with pytest.raises(InputError, match="WriteFile"):
            load("sly", allow_code=allowed)
    assert not Path("ran").exists()


def test_an_object_on_another_backend_goes_through_a_file(keras, monkeypatch):
    model, x = classifier(), pixels(1)
    with monkeypatch.context() as patch:
        patch.setattr(keras.backend, "backend", lambda: "jax")
        source = resolve_source(model)
    assert (source.name, source.path.suffix) == ("net", ".keras")
    assert error(load(source.path).run([x])[0], model(x)) < 1e-5


def test_argmax_as_the_last_step(keras):
    x, sample = keras.Input((5,), name="x"), RANDOM.normal(size=(3, 5)).astype(np.float32)
    (answer,) = run(to_file(load(keras.Model(x, keras.ops.argmax(x, -1, keepdims=True)))), x=sample).values()
    np.testing.assert_array_equal(answer, sample.argmax(-1, keepdims=True))


def test_an_op_that_phones_lack_is_reported_with_its_layer(keras):
    x = keras.Input((3, 3))
    inverse = keras.layers.Lambda(keras.ops.inv, name="invert")(keras.layers.Dense(3)(x))
    with pytest.raises(InputError, match="layer 'invert' needs MatrixInverse"):
        deploytool.convert(keras.Model(x, keras.layers.Dense(1)(inverse)))


@pytest.mark.parametrize("kind", ["BatchNormalization", "Dropout"])
def test_a_layer_stuck_in_training_is_refused(keras, kind):
    class Stuck(keras.Layer):
        def build(self, shape):
            self.inner = getattr(keras.layers, kind)(**({"rate": 0.5} if kind == "Dropout" else {}))
            self.inner.build(shape)

        def call(self, x):
            return self.inner(x, training=True)

    with pytest.raises(InputError, match=r"Layer 'stuck'.*training=True"):
        resolve_source(keras.Sequential([keras.Input((4,)), Stuck(name="stuck")]))


def test_a_converter_crash_is_traced_to_its_layer(keras):
    """The named module makes the converter abort on a graph whose output needs tanh."""
    Path("fragile.py").write_text(
        textwrap.dedent("""
        import os
        import tensorflow as tf
        from tensorflow.lite.python import convert

        real = convert.convert_graphdef

        def fragile(graph, inputs, outputs, **options):
            needed = tf.compat.v1.graph_util.extract_sub_graph(graph, [o.name.split(":")[0] for o in outputs])
            if any(node.op == "Tanh" for node in needed.node):
                os.abort()
            return real(graph, inputs, outputs, **options)

        convert.convert_graphdef = fragile
        """)
    )
    stack = [keras.layers.Dense(2, "tanh" if name == "b" else None, name=name) for name in "abc"]
    keras.Sequential([keras.Input((2,)), *stack]).save("net.keras")
    done = cli("convert", "net.keras", "--custom-objects", "fragile.py")
    assert done.returncode == 2
    assert "crashed (Aborted), at layer 'b'" in done.stderr


def test_a_float_file_that_disagrees_is_an_error(keras):
    """The named module spoils the weights on their way into the converter."""
    Path("spoil.py").write_text(
        "from deploytool.graph import ir\nreal = ir.read\n"
        "def read(content):\n    graph = real(content)\n    weights = graph.nodes[0].inputs[1]\n"
        "    weights.data = weights.data * 1.05\n    return graph\nir.read = read\n"
    )
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, name="out")]).save("net.keras")
    with pytest.raises(InputError, match=r"'out' of the float file differs from Keras's by 5\.00%"):
        deploytool.convert("net.keras", custom_objects="spoil.py")


def test_residual_leaky_relu_is_compared_with_what_keras_computes(keras):
    """TensorFlow's graph optimiser changes this block's result on some processors."""
    x = keras.Input((6, 6, 4), name="x")
    total = keras.layers.Conv2D(4, 1, bias_initializer="uniform")(x) + x
    model = keras.Model(x, keras.layers.LeakyReLU(0.3, name="y")(total))
    sample = RANDOM.normal(size=(2, 6, 6, 4)).astype(np.float32)
    np.save("x.npy", sample)
    (artifact,) = deploytool.convert(model, variants=["float"], calibration="x.npy")
    assert error(run(artifact.path, x=sample)["y"], model(sample)) < 1e-5


@pytest.mark.parametrize(
    ("first", "takes_pixels"),
    [
        (lambda k: k.layers.Rescaling(1 / 127.5, -1), True),
        (lambda k: k.Sequential([k.layers.RandomFlip(), k.layers.Resizing(4, 4), k.layers.Rescaling(1 / 255)]), True),
        (lambda k: k.layers.Normalization(mean=[123.7, 116.3, 103.5], variance=[3400.0] * 3), True),
        (lambda k: k.applications.mobilenet_v2.preprocess_input, True),
        (lambda k: k.layers.Rescaling(2, -1), False),
        (lambda k: k.layers.Normalization(mean=[0.5] * 3, variance=[0.05] * 3), False),
        (lambda k: k.Sequential([k.layers.Conv2D(3, 1), k.layers.Rescaling(1 / 255)]), False),
    ],
)
def test_pixel_scale_is_known_only_from_the_models_own_rescaling(keras, first, takes_pixels):
    x = keras.Input((8, 8, 3))
    model = keras.Model(x, keras.layers.Conv2D(2, 1)(first(keras)(x)))
    assert load(model).interface.inputs[0].takes_pixels == takes_pixels


def test_files_that_are_not_whole_models(keras):
    model = classifier()
    model.save("net.keras")
    model.save("net.h5")
    model.save_weights("net.weights.h5")
    for name in ("net.keras", "net.h5"):
        Path(f"cut-{name}").write_bytes(Path(name).read_bytes()[:3000])
    Path("empty.keras").touch()
    Path("text.keras").write_text("<html>Not found</html>")
    Path("pointer.keras").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("folder").mkdir()
    np.savez("arrays.npz", x=[1])
    with zipfile.ZipFile("bomb.keras", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("config.json", b" " * 70_000_000)
    with zipfile.ZipFile("odd.keras", "w") as archive:
        archive.writestr("config.json", json.dumps([1]))
    messages = {
        "absent.keras": "does not exist",
        "cut-net.keras": "cut short",
        "cut-net.h5": "truncated",
        "net.weights.h5": "weights but no model",
        "empty.keras": "is empty",
        "text.keras": "not a model",
        "pointer.keras": "git lfs pull",
        "folder": "no saved_model.pb",
        "arrays.npz": "not a Keras model",
        "bomb.keras": "past the limit",
        "odd.keras": "Cannot load odd.keras",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            load(name)
    with pytest.raises(InputError, match="not int"):
        resolve_source(3)
