"""`deploytool bench` on MobileNetV2 beside the script that users write today, as whole processes, in turns.

    python benchmarks/whole_job.py WORK_FOLDER [--repeats N]

Both convert three variants with the same 16 calibration samples, and time 50 runs of each on one thread. The script
has no fake-quant, so its third variant is the cheapest there is: dynamic-range. Memory is the peak of the sum over the
whole process tree, taken in a run of its own so that sampling it costs the timed runs nothing.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PREPARE = """
import keras, numpy as np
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
BENCH = "-m deploytool bench model.keras --calibration samples.npy --device host --runs 50 --out result --overwrite"


def start(arguments: list[str], folder: Path, cache: str) -> psutil.Popen:
    environment = os.environ | {"DEPLOYTOOL_CACHE": cache}
    silent = subprocess.DEVNULL
    return psutil.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=silent, stderr=silent)


def seconds(arguments: list[str], folder: Path, cache: str) -> float:
    began = time.perf_counter()
    assert start(arguments, folder, cache).wait() == 0
    return time.perf_counter() - began


def peak_gb(arguments: list[str], folder: Path, cache: str) -> float:
    process, peak = start(arguments, folder, cache), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if not (args.work / "samples.npy").exists():
        here = f"import sys; sys.path.append({str(Path(__file__).parent.resolve())!r})\n"
        seconds(["-c", f"{here}from emitted_models import pictures{PREPARE}"], args.work, "")

    jobs = {"Plain script": ["-c", PLAIN], "bench, empty cache": BENCH.split(), "bench, warm cache": BENCH.split()}
    figures: dict[str, list[float]] = {name: [] for name in jobs}
    for measure in [seconds] * args.repeats + [peak_gb]:
        with tempfile.TemporaryDirectory() as cache:
            for name, arguments in jobs.items():
                figures[name].append(measure(arguments, args.work, cache))
    plain = statistics.median(figures["Plain script"][:-1] or [0])
    print("| Job | Seconds | Share of the script's time | Peak GB |\n|---|--:|--:|--:|")
    for name, (*times, memory) in figures.items():
        if times:
            print(
                f"| {name} | {statistics.median(times):.1f} | {statistics.median(times) / plain:.2f} | {memory:.2f} |"
            )


if __name__ == "__main__":
    main()
