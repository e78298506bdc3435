"""How fast our files run beside those of TFLiteConverter.from_keras_model, for each family of keras.applications.

    python -m benchmarks.emitted_models WORK_FOLDER [MODEL]... [--only convert|time] [--threads N]

MODEL is a name in keras.applications, with a width and a size if wanted: MobileNetV3Small:0.75:160. Weights are seeded
and BatchNorm is warmed, so that activations have realistic ranges. The stock files are kept in WORK_FOLDER.
"""

import multiprocessing
import statistics
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import deploytool
from benchmarks import processes

FAMILIES = (
    *("ConvNeXtTiny", "DenseNet121", "EfficientNetB0", "EfficientNetV2B0", "InceptionResNetV2", "InceptionV3"),
    *("MobileNet", "MobileNetV2", "MobileNetV3Small", "MobileNetV3Large", "NASNetMobile", "ResNet50", "ResNet50V2"),
    *("VGG16", "Xception"),
)
RESCALE_THEMSELVES = ("ConvNeXt", "EfficientNet", "MobileNetV3")
PRECISIONS = ("float", "int8")


def pictures(count: int, side: int) -> np.ndarray:
    """Noise with detail at every scale, as photographs have."""
    random = np.random.default_rng(0)

    def octave(cells: int) -> np.ndarray:
        coarse = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
        return np.asarray(coarse.resize((side, side), Image.Resampling.BILINEAR), np.float32)

    return np.stack([np.mean([octave(cells) for cells in (2, 6, 20, 70)], axis=0) for _ in range(count)])


def make_stock_files(spec: str, folder: Path) -> None:
    import keras
    import tensorflow as tf

    name, *settings = spec.split(":")
    shape = {"alpha": float(settings[0]), "input_shape": (int(settings[1]),) * 2 + (3,)} if settings else {}
    if name.startswith("MobileNetV3"):
        shape.setdefault("input_shape", (224, 224, 3))
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, **shape)
    samples = pictures(8, model.input_shape[1])
    samples = samples if name.startswith(RESCALE_THEMSELVES) else samples / 127.5 - 1
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(samples, training=True)
    model.save(folder / "model.keras")
    for precision in PRECISIONS:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        if precision == "int8":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
        (folder / f"stock.{precision}.tflite").write_bytes(converter.convert())
    np.save(folder / "samples.npy", samples)


def convert(spec: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    samples = folder / "samples.npy"
    if not samples.exists():
        worker = multiprocessing.get_context("spawn").Process(target=make_stock_files, args=(spec, folder))
        worker.start()
        worker.join()
    deploytool.convert(folder / "model.keras", variants=PRECISIONS, calibration=samples, out=folder, overwrite=True)


def race(files: list[Path], sample: np.ndarray, threads: int, seconds: float) -> list[float]:
    """Median milliseconds of each file, run in turns. Each is loaded twice, as memory layout alone moves a time."""
    order = [*range(len(files)), *reversed(range(len(files)))]
    interpreters = [Interpreter(str(files[index]), num_threads=threads) for index in order]
    for interpreter in interpreters:
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
        interpreter.invoke()
    times: list[list[float]] = [[] for _ in files]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times[0]) < 6:
        for index, interpreter in zip(order, interpreters, strict=True):
            for _ in range(2):
                start = time.perf_counter()
                interpreter.invoke()
            times[index].append((time.perf_counter() - start) * 1000)  # the second run, whose caches are its own
    return [statistics.median(each) for each in times]


def main() -> None:
    parser = processes.parser(__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", nargs="*", default=FAMILIES)
    parser.add_argument("--only", choices=("convert", "time"), help="so that timing can wait for an idle machine")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each pair of files")
    args = parser.parse_args()

    rows, gains = [], []
    for spec in args.models:
        folder = args.work / spec.replace(":", "-")
        if args.only != "time":
            convert(spec, folder)
        if args.only != "convert":
            sample = np.load(folder / "samples.npy")[:1]
            pairs = [[folder / f"{maker}.{kind}.tflite" for maker in ("stock", "model")] for kind in PRECISIONS]
            times = [race(pair, sample, args.threads, args.seconds) for pair in pairs]
            gains.append([stock / new for stock, new in times])
            rows.append([spec, *(f"{stock:.2f} | {new:.2f} | {stock / new:.2f}x" for stock, new in times)])
    if rows:
        means = [f"| | {statistics.geometric_mean(column):.2f}x" for column in zip(*gains, strict=True)]
        print("| Model | Stock float ms | Ours | Gain | Stock int8 ms | Ours | Gain |\n|---" + "|--:" * 6 + "|")
        for row in [*rows, ["Geometric mean", *means]]:
            print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
