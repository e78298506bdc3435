"""The shipped selection network beside the reference as the stock converter emits it, and what `detect` adds.

    python -m benchmarks.selection_speed WORK_FOLDER [--prepare-only]

Both run from the raw 1440 x 900 screenshot to the mask on one thread, in turns. The stock file is kept in WORK_FOLDER.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from deploytool.selection import Detector
from deploytool.selection.builtin import SAMPLE, SHIPPED_MODEL, builtin_source
from deploytool.selection.images import read_screenshot

ROUNDS, RUNS = 20, 5


def stock_reference(path: Path) -> None:
    import keras
    import tensorflow as tf

    from deploytool.selection.network import builtin

    source = builtin_source("selection-reference", None)
    assert source
    screen = keras.Input((900, 1440, 3), batch_size=1, dtype="uint8")
    model = keras.Model(screen, builtin(**source.arguments)(screen))
    path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())


def inference(path: Path) -> Callable[[], object]:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], read_screenshot(SAMPLE)[None])
    return interpreter.invoke


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--prepare-only", action="store_true")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    stock = options.work / "reference.tflite"
    if not stock.exists():
        stock_reference(stock)
    if options.prepare_only:
        return
    detector, frame = Detector(), read_screenshot(SAMPLE)
    calls = {"reference": inference(stock), "shipped": inference(SHIPPED_MODEL), "Detector": lambda: detector(frame)}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            samples[name] += [milliseconds(call) for _ in range(RUNS)]
    reference, shipped, detected = map(statistics.median, samples.values())
    command = [sys.executable, "-m", "deploytool", "selection", "detect", SAMPLE, "--overwrite", "--out", options.work]
    whole = [milliseconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(5)]
    print(f"reference {reference:.2f} ms, shipped {shipped:.2f} ms: {reference / shipped:.1f}x")
    print(f"shipped file: {SHIPPED_MODEL.stat().st_size:,} bytes")
    print(f"Detector: {detected:.2f} ms a frame, {detected - shipped:.2f} ms on top of inference")
    print(f"detect, as a whole command: {statistics.median(whole):.0f} ms")


if __name__ == "__main__":
    main()
