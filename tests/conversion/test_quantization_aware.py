import numpy as np
import pytest

import deploytool
from deploytool.api.quantization_aware import quantization_aware
from deploytool.graph import ir
from tests.conversion.models import error, run


def network():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    block = [layers.SeparableConv2D(8, 3, padding="same", name="separable"), layers.LeakyReLU(name="leaky")]
    x = keras.Input((8, 8, 2), name="x")
    stem = layers.ReLU(name="relu")(layers.BatchNormalization(name="norm")(layers.Conv2D(8, 3, name="conv")(x)))
    total = layers.Add(name="sum")([stem, keras.Sequential(block, name="block")(stem)])
    wide = layers.Conv2DTranspose(4, 2, 2, activation="swish", name="wide")(total * 0.5)
    return keras.Model(x, layers.Dense(3, name="y")(layers.GlobalAveragePooling2D(name="pool")(wide)))


def test_a_fine_tuned_model_is_converted_with_the_ranges_that_it_learned():
    random, original = np.random.default_rng(0), network()
    x, y = random.normal(size=(32, 8, 8, 2)).astype(np.float32), random.normal(size=(32, 3))
    before = original.get_weights()
    model = quantization_aware(original)
    assert 1e-5 < error(model(x), original(x)) < 0.05  # the weights are rounded from the start
    model.compile("adam", "mse")
    model.fit(x, y, batch_size=8, epochs=3, verbose=0)
    assert all(np.array_equal(*pair) for pair in zip(before, original.get_weights(), strict=True))
    assert error(model.get_layer("conv").layer.kernel.numpy(), before[0]) > 1e-3
    model.save("tuned.keras")
    spiked = x[:8].copy()
    spiked[0, 4, 4] = 1000  # calibration alone would stretch every range to fit this
    np.save("x.npy", spiked)

    _, simulated, rounded = deploytool.convert("tuned.keras", calibration="x.npy")

    learned = {
        prefix + layer.name.removesuffix("_rounded"): layer.learned_range()
        for prefix, part in (("", model), ("block/", model.get_layer("block")))
        for layer in part.layers
        if layer.name.endswith("_rounded")
    }
    assert learned.keys() == {"x", "relu", "block/separable", "block", "sum", "wide", "pool"}
    learned["block/leaky"] = learned.pop("block")
    for artifact in (simulated, rounded):
        nodes = [node for node in ir.read(artifact.path.read_bytes()).nodes if node.output.scale is not None]
        steps = {layer: node.output.scale[0] for node in nodes for layer in node.layers}
        for name, (low, high) in learned.items():
            assert steps[name] == pytest.approx((high - low) / 255, rel=1e-5), name
        assert artifact.accuracy.error < 0.1  # beside a Keras model that clips the spike too
        assert error(run(artifact.path, x=x / 2)["y"], model(x / 2)) < 0.1


def test_what_cannot_be_wrapped():
    with pytest.raises(deploytool.InputError, match="already"):
        quantization_aware(quantization_aware(network()))
    with pytest.raises(deploytool.InputError, match="Functional or Sequential"):
        quantization_aware("net.keras")
