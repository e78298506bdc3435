"""The wall time of `deploytool bench` on many stand-in phones, beside its time on one. Needs what the phone tests need.

    python -m benchmarks.phones [--phones 16] [--sleep-ms 50] [--repeats 1]

The job is two files with the default 50 runs and per-layer times. The phones compute nothing: their benchmark_model
sleeps --sleep-ms for each inference, then replays what the tests' stand-in answered to the same command. Phones, adb
server and tool share this computer's cores, so the time of the phones' shells counts against the tool.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import processes
from deploytool.hardware.android import WORK
from tests.phone.lab import MODELS, Lab, open_lab

FILES = [MODELS / "swish_se_float.tflite", MODELS / "swish_se_int8.tflite"]
KEY = 'key=$(echo "$*" | md5sum); key=${key%% *}'
RECORD = f"""#!/bin/sh
{KEY}; mkdir -p /sdcard/$key/files
/system/bin/stand-in "$@" >/sdcard/$key/log 2>&1
cp {WORK}/* /sdcard/$key/files 2>/dev/null; cat /sdcard/$key/log
"""
REPLAY = f"""#!/bin/sh
{KEY}; read ms </system/sleep_ms; runs=0
for flag; do case $flag in --num_runs=*|--warmup_runs=*) runs=$((runs + ${{flag#*=}})); esac; done
typeset -Z3 part=$((runs * ms % 1000)); sleep $((runs * ms / 1000)).$part
cp /system/replies/$key/files/* {WORK} 2>/dev/null; exec cat /system/replies/$key/log
"""


def bench(lab: Lab, program: str, phones: int) -> float:
    (binary := lab.folder / "program").write_text(program)
    command = [*processes.DEPLOYTOOL, "bench", *FILES, "--device", "all", "--benchmark-binary", binary]
    start = time.perf_counter()
    done = subprocess.run([*command, "--json"], cwd=lab.folder, capture_output=True, check=True)
    seconds = time.perf_counter() - start
    runs = json.loads(done.stdout)["runs"]
    assert [(run["runs"], run["layer_method"]) for run in runs] == [(50, "profiler")] * phones * len(FILES)
    return seconds


def record(replies: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab:
        phone = lab.phone()
        phone.install("stand-in", lab.binary.read_text())
        lab.server(phone)
        bench(lab, RECORD, 1)
        shutil.copytree(phone.path("/sdcard"), replies)


def timed(count: int, sleep_ms: int, replies: Path) -> float:
    """Fresh phones each time, so that every file is pushed."""
    with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab:
        phones = [lab.phone() for _ in range(count)]
        for phone in phones:
            shutil.copytree(replies, phone.system / "replies")
            (phone.system / "sleep_ms").write_text(f"{sleep_ms}\n")
        lab.server(*phones)
        seconds = bench(lab, REPLAY, count)
    assert seconds > len(FILES) * 100 * sleep_ms / 1e3, "the phones did not sleep"
    return seconds


def main() -> None:
    parser = processes.parser(__doc__)
    parser.add_argument("--phones", type=int, default=16)
    parser.add_argument("--sleep-ms", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DEPLOYTOOL_CACHE"] = f"{folder}/cache"
        record(replies := Path(folder, "replies"))
        pairs = [[timed(count, args.sleep_ms, replies) for count in (1, args.phones)] for _ in range(args.repeats)]
    one, many = map(statistics.median, zip(*pairs, strict=True))
    print(f"1 phone: {one:.1f} s; {args.phones} phones: {many:.1f} s; ratio {many / one:.2f}")


if __name__ == "__main__":
    main()
