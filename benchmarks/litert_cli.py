"""deploytool beside Google's litert-cli, on the two of its jobs that need no download, with MobileNetV2.

    python -m benchmarks.litert_cli WORK_FOLDER PATH_TO_LITERT

Install litert-cli[quantize] in an environment of its own, as it pins an older runtime. It cannot read Keras files, so
both tools start from the traced float file. deploytool also checks its int8 file against Keras, layer by layer.
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.processes import DEPLOYTOOL, parser, seconds
from benchmarks.whole_job import prepare

CALIBRATION = """
import numpy as np
from ai_edge_litert.interpreter import Interpreter
def get_calibration_data():
    (name,) = Interpreter("model.float.tflite").get_signature_list()["serving_default"]["inputs"]
    return {"serving_default": [{name: sample[None]} for sample in np.load("samples.npy")]}
"""
CONVERT = "convert model.keras --calibration samples.npy --out . --overwrite --variant"
OURS = {
    "Quantise to int8": f"{CONVERT} int8",
    "Time 50 runs": "bench model.float.tflite --device host --layers none --out result --overwrite",
}
THEIRS = {
    "Quantise to int8": "quantize model.float.tflite --recipe static_wi8_ai8 --calibration-data data.py",
    "Time 50 runs": "run model.float.tflite --cpu --iterations 50 --labels labels.txt",
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path)
    arguments.add_argument("litert", type=Path)
    args = arguments.parse_args()
    prepare(args.work)
    (args.work / "data.py").write_text(CALIBRATION)
    (args.work / "labels.txt").write_text("class\n" * 1000)  # or it downloads ImageNet's
    seconds([*DEPLOYTOOL, *CONVERT.split(), "float"], args.work, "traced")

    print("| Job | litert-cli | deploytool | Gain |\n|---|--:|--:|--:|")
    for job in OURS:
        pairs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                shutil.copytree(args.work / "traced", cache, dirs_exist_ok=True)
                commands = [args.litert.absolute(), *THEIRS[job].split()], [*DEPLOYTOOL, *OURS[job].split()]
                pairs.append([seconds(command, args.work, cache) for command in commands])
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {job} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.2f}x |")


if __name__ == "__main__":
    main()
