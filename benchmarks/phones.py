"""The wall time of `deploytool bench` on many stand-in phones, beside its time on one. Needs what the phone tests need.

    python -m benchmarks.phones [--phones 16] [--sleep-ms 100] [--repeats 1]

The phones sleep instead of computing, for --sleep-ms an inference. The job is two
files with the default 50 runs and per-layer times. Phones, adb server and tool share this computer's cores, so the time
that the stand-ins spend starting their processes counts against the tool.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.phone.lab import MODELS, open_lab

FILES = [MODELS / "swish_se_float.tflite", MODELS / "swish_se_int8.tflite"]


def timed(count: int, sleep_ms: float) -> float:
    """Fresh phones each time, so that every file is pushed."""
    with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab:
        phones = [lab.phone() for _ in range(count)]
        for phone in phones:
            phone.behave(sleep_ms=sleep_ms)
        lab.server(*phones)
        command = [sys.executable, "-m", "deploytool", "bench", *FILES, "--device", "all", "--json"]
        start = time.perf_counter()
        done = subprocess.run([*command, "--benchmark-binary", lab.binary], cwd=folder, capture_output=True, check=True)
        seconds = time.perf_counter() - start
    runs = json.loads(done.stdout)["runs"]
    assert len(runs) == count * len(FILES)
    assert all(run["runs"] == 50 and run["layers"] for run in runs)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--phones", type=int, default=16)
    parser.add_argument("--sleep-ms", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["DEPLOYTOOL_CACHE"] = cache
        timed(1, 0)  # fills the cache of phone names
        pairs = [(timed(1, args.sleep_ms), timed(args.phones, args.sleep_ms)) for _ in range(args.repeats)]
    one, many = map(statistics.median, zip(*pairs, strict=True))
    print(f"1 phone: {one:.1f} s; {args.phones} phones: {many:.1f} s; ratio {many / one:.2f}")


if __name__ == "__main__":
    main()
