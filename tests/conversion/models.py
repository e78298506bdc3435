"""Small Keras models, and ways to run what is made from them. Keras is imported only when a test builds one."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from deploytool.graph import file


def classifier(shape=(16, 16, 3)):
    """Has the things that go wrong silently: BatchNorm, dilation, hard-swish, dropout and a wide softmax."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    varied = {
        f"{name}_initializer": keras.initializers.RandomUniform(0.5, 1.5) for name in ("gamma", "moving_variance")
    }
    return keras.Sequential(
        [
            keras.Input(shape, name="image"),
            layers.Rescaling(1 / 255, name="rescale"),
            layers.Conv2D(16, 3, strides=2, name="stem"),
            layers.BatchNormalization(moving_mean_initializer="uniform", name="norm", **varied),
            layers.Activation("hard_swish", name="swish"),
            layers.DepthwiseConv2D(3, dilation_rate=2, padding="same", activation="relu", name="dilated"),
            layers.GlobalMaxPooling2D(name="pool"),
            layers.Dropout(0.5, name="drop"),
            layers.Dense(300, "softmax", kernel_initializer=keras.initializers.RandomNormal(stddev=2), name="classes"),
        ],
        name="net",
    )


def pixels(count, shape=(16, 16, 3), seed=0):
    random = np.random.default_rng(seed)
    return (random.random((count, *shape)) * random.uniform(60, 255, (count, 1, 1, shape[2]))).astype(np.float32)


def run(path, **inputs):
    """Through the file's signature, a sample at a time."""
    runner = Interpreter(str(path)).get_signature_runner()
    count = len(next(iter(inputs.values())))
    answers = [runner(**{name: value[i : i + 1] for name, value in inputs.items()}) for i in range(count)]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def error(actual, expected):
    return float(np.linalg.norm(actual - np.asarray(expected)) / np.linalg.norm(expected))


def op_kinds(path):
    model = file.load(path)
    return [file.op_name(model, op) for op in model.subgraphs[0].operators]
