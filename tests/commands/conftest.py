import subprocess
import sys

import pytest

BUILD = """
import keras, numpy as np
keras.utils.set_random_seed(0)
x = image = keras.Input((32, 32, 3), name="image")
x = keras.layers.Conv2D(16, 3, name="stem")(x)
x = keras.layers.ReLU(name="stem_act")(keras.layers.BatchNormalization(name="stem_bn")(x))
x = keras.layers.DepthwiseConv2D(3, name="depthwise", activation="hard_swish")(x)
x = keras.layers.Conv2D(32, 3, name="wide")(x)
x = keras.layers.Conv2D(4, 1, name="head")(x)
keras.Model(image, x).save("net.keras")
np.save("samples.npy", np.random.default_rng(0).random((12, 32, 32, 3), np.float32))
"""


@pytest.fixture(scope="session")
def net(tmp_path_factory):
    """A Keras file, and its calibration data."""
    folder = tmp_path_factory.mktemp("net")
    subprocess.run([sys.executable, "-c", BUILD], cwd=folder, check=True, capture_output=True)
    return folder / "net.keras", folder / "samples.npy"
