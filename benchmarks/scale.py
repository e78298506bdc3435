"""Commands on inputs of the usual size and of ten times that, each from an empty cache, and their start-up times.

    python -m benchmarks.scale WORK_FOLDER [JOB]... [--prepare-only]

JOB is weights, ops, images, screenshot, log or start-up. benchmarks.phones does the same for the number of phones.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import DEPLOYTOOL, parser, seconds, seconds_and_gb
from deploytool.selection.builtin import SAMPLE

NETWORK = """
import sys, keras, numpy as np
sys.setrecursionlimit(100_000)
blocks, width, side = map(int, sys.argv[1:])
x = image = keras.Input((side, side, 3))
x = keras.layers.Conv2D(width, 3, strides=2)(x)
for _ in range(blocks):
    small = keras.initializers.RandomNormal(stddev=0.03 / width**0.5)
    x = keras.layers.Add()([x, keras.layers.Conv2D(width, 3, padding="same", kernel_initializer=small)(x)])
keras.Model(image, x).save("model.keras")
np.save("samples.npy", np.random.default_rng(0).random((16, side, side, 3), np.float32))
"""
LOG = """\
INFO: STARTING!
INFO: Graph: [model.tflite]
INFO: Running benchmark for at least 1 iterations and at least 0.5 seconds but terminate if exceeding 150 seconds.
INFO: count=20 first=2100 curr=2000 min=1900 max=2100 avg=2000 std=40
INFO: Running benchmark for at least 50 iterations and at least 1 seconds but terminate if exceeding 150 seconds.
INFO: count=50 first=2000 curr=2000 min=1900 max=2100 avg=2000 std=40
INFO: Inference timings in us: Init: 900, First inference: 2100, Warmup (avg): 2000, Inference (avg): 2000
"""
BENCH = "bench model.keras --calibration samples.npy --device host"


def network(folder: Path, blocks: int, width: int, side: int) -> None:
    seconds([sys.executable, "-c", NETWORK, blocks, width, side], folder)


def images(folder: Path, count: int) -> None:
    network(folder, 4, 16, 96)
    (folder / "images").mkdir()
    for number in range(count):
        coarse = Image.fromarray(np.random.default_rng(number).integers(0, 256, (12, 16, 3), np.uint8))
        coarse.resize((640, 480), Image.Resampling.BILINEAR).save(folder / "images" / f"{number}.jpg")


def screenshot(folder: Path, width: int, height: int) -> None:
    pixels = np.tile(np.asarray(Image.open(SAMPLE).convert("RGB")), (4, 4, 1))
    Image.fromarray(pixels[:height, :width]).save(folder / "screen.png")


def log(folder: Path, megabytes: int) -> None:
    chatter = "01-02 10:00:00.000  1234  1234 D ActivityManager: an unrelated line, as most of a logcat is\n"
    (folder / "run.log").write_text(chatter * (megabytes * 10**6 // len(chatter)) + LOG)


JOBS: dict[str, tuple[str, Callable[..., None], dict[str, tuple[int, ...]]]] = {
    "weights": (BENCH, network, {"10 MB model": (4, 264, 16), "100 MB model": (4, 832, 16)}),
    "ops": (BENCH, network, {"200 ops": (100, 16, 32), "2,000 ops": (1000, 16, 32)}),
    "images": (
        "convert model.keras --calibration images --pixel-scale 0..1",
        images,
        {"500 images": (500,), "5,000 images": (5000,)},
    ),
    "screenshot": ("selection detect screen.png", screenshot, {"1440 x 900": (1440, 900), "3840 x 2160": (3840, 2160)}),
    "log": ("import run.log", log, {"5 MB log": (5,), "50 MB log": (50,)}),
}
QUICK = ("--help", "devices", "doctor", "import run.log", "report result", "history result")


def start_up(folder: Path) -> None:
    (folder / "run.log").write_text(LOG)
    seconds([*DEPLOYTOOL, "import", "run.log", "--out", "result", "--overwrite"], folder)
    print("\n| Command | Seconds |\n|---|--:|")
    for command in QUICK:
        times = [seconds([*DEPLOYTOOL, *command.split()], folder) for _ in range(5)]
        print(f"| `{command.split()[0]}` | {statistics.median(times):.2f} |")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path)
    arguments.add_argument("jobs", nargs="*", default=[*JOBS, "start-up"])
    arguments.add_argument("--prepare-only", action="store_true", help="make the inputs, but do not time")
    args = arguments.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| Command | Input | Seconds | Peak GB |\n|---|---|--:|--:|")
    for job, (command, make, sizes) in JOBS.items():
        for number, (label, size) in enumerate(sizes.items() if job in args.jobs else ()):
            if not (folder := args.work / f"{job}-{number}").exists():
                folder.mkdir()
                make(folder, *size)
            if not args.prepare_only:
                with tempfile.TemporaryDirectory() as cache:
                    time, memory = seconds_and_gb(
                        [*DEPLOYTOOL, *command.split(), "--out", f"{cache}/out"], folder, cache
                    )
                print(f"| `{command.split()[0]}` | {label} | {time:.1f} | {memory:.2f} |", flush=True)
    if "start-up" in args.jobs and not args.prepare_only:
        start_up(args.work)


if __name__ == "__main__":
    main()
