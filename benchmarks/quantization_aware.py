"""What quantisation-aware fine-tuning wins back, on two data sets that ship with scikit-learn.

    pip install scikit-learn && python -m benchmarks.quantization_aware

The data are UCI's handwritten digits and Breast Cancer Wisconsin (Diagnostic). The plain model trains for as many
epochs in all as the quantisation-aware one. Accuracy is that of the .tflite files, on the 40% that neither has seen.
"""

import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers
from sklearn import datasets

import deploytool
from deploytool.graph.observe import Program

SEEDS = range(3)
EPOCHS = 30


def tumours() -> tuple[np.ndarray, np.ndarray, list[keras.Layer]]:
    """Raw features, which span 0.001 to 4,000."""
    x, y = datasets.load_breast_cancer(return_X_y=True)
    return x, y, [layers.Normalization(mean=x.mean(0), variance=x.var(0)), layers.Dense(32, "relu"), layers.Dense(2)]


def digits() -> tuple[np.ndarray, np.ndarray, list[keras.Layer]]:
    x, y = datasets.load_digits(return_X_y=True)
    body = [layers.Conv2D(8, 3, activation="relu"), layers.SeparableConv2D(16, 3, activation="relu")]
    return x.reshape(-1, 8, 8, 1) / 16, y, [*body, layers.Flatten(), layers.Dense(10)]


def digits_with_spikes() -> tuple[np.ndarray, np.ndarray, list[keras.Layer]]:
    """As from a sensor that glitches: in one image of 100, one pixel is 200 times too bright."""
    x, y, body = digits()
    random = np.random.default_rng(0)
    x.reshape(len(x), -1)[::100][np.arange(len(x[::100])), random.integers(0, 64, len(x[::100]))] = 200
    return x, y, body


def train(model: keras.Model, x: np.ndarray, y: np.ndarray) -> keras.Model:
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(3e-3), loss, jit_compile=False, steps_per_execution=8)
    model.fit(x, y, epochs=EPOCHS, verbose=0)
    return model


def accuracies(model: keras.Model, samples: Path, x: np.ndarray, y: np.ndarray) -> list[float]:
    """Of the float file and the int8 file."""
    files = deploytool.convert(
        model, variants=["float", "int8"], calibration=samples, out=samples.parent, overwrite=True
    )
    programs = [Program(file.path.read_bytes()) for file in files]
    return [float(np.mean([program([sample[None]])[0].argmax() for sample in x] == y)) for program in programs]


def main() -> None:
    print("| Data | Float | Plain int8 | Quantisation-aware int8 |\n|---|--:|--:|--:|")
    for task in (digits_with_spikes, digits, tumours):
        scores = []
        for seed in SEEDS:
            keras.utils.set_random_seed(seed)
            x, y, body = task()
            x = x.astype(np.float32)
            test, fit = np.split(np.random.default_rng(seed).permutation(len(x)), [len(x) * 2 // 5])
            plain = train(keras.Sequential([keras.Input(x.shape[1:]), *body]), x[fit], y[fit])
            aware = deploytool.quantization_aware(plain)
            with tempfile.TemporaryDirectory() as folder:
                samples = Path(folder, "samples.npy")
                np.save(samples, x[fit])
                both = [accuracies(train(m, x[fit], y[fit]), samples, x[test], y[test]) for m in (plain, aware)]
            scores.append([*both[0], both[1][1]])
        cells = [f"{np.mean(s):.1%} ({min(s):.1%} to {max(s):.1%})" for s in zip(*scores, strict=True)]
        print(f"| {task.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
