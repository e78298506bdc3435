"""`deploytool bench` on MobileNetV2 beside the script that users write today, as whole processes, in turns.

    python -m benchmarks.whole_job WORK_FOLDER [--repeats N]

Both convert three variants with the same 16 calibration samples, and time 50 runs of each on one thread. The script
has no fake-quant, so its third variant is the cheapest there is: dynamic-range. Memory is the peak of the sum over the
whole process tree, taken in a run of its own so that sampling it costs the timed runs nothing.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import DEPLOYTOOL, parser, seconds, seconds_and_gb

PREPARE = """
import keras, numpy as np
from benchmarks.emitted_models import pictures
keras.utils.set_random_seed(0)
model = keras.applications.MobileNetV2(weights=None)
samples = pictures(16, 224) / 127.5 - 1
for layer in model.layers:
    layer.momentum = 0.0
model(samples, training=True)
model.save("model.keras")
np.save("samples.npy", samples)
"""
PLAIN = """
import time, keras, numpy as np, tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
model, samples = keras.saving.load_model("model.keras"), np.load("samples.npy")
for variant in ("float", "dynamic", "int8"):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if variant != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if variant == "int8":
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    interpreter = Interpreter(model_content=converter.convert(), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], samples[:1])
    times = []
    for _ in range(50):
        start = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - start)
    print(variant, min(times), np.mean(times), max(times))
"""
BENCH = "bench model.keras --calibration samples.npy --device host --runs 50 --out result --overwrite"


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "samples.npy").exists():
        seconds([sys.executable, "-c", PREPARE], folder)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path)
    arguments.add_argument("--repeats", type=int, default=3)
    args = arguments.parse_args()
    prepare(args.work)

    bench = [*DEPLOYTOOL, *BENCH.split()]
    jobs = {"Plain script": [sys.executable, "-c", PLAIN], "bench, empty cache": bench, "bench, warm cache": bench}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(args.repeats):
        with tempfile.TemporaryDirectory() as cache:
            for name, command in jobs.items():
                times[name].append(seconds(command, args.work, cache))
    print("| Job | Seconds | Share of the script's time | Peak GB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for name, command in jobs.items():
            own, plain = statistics.median(times[name]), statistics.median(times["Plain script"])
            print(f"| {name} | {own:.1f} | {own / plain:.2f} | {seconds_and_gb(command, args.work, cache)[1]:.2f} |")


if __name__ == "__main__":
    main()
