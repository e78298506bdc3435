"""Time and memory of whole commands, and what the benchmarks that run them share."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

DEPLOYTOOL = (sys.executable, "-m", "deploytool")


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def _start(command: Sequence[object], folder: Path, cache: object) -> psutil.Popen:
    environment = os.environ | {"DEPLOYTOOL_CACHE": str(cache), "PYTHONPATH": str(Path(__file__).parents[1])}
    with (folder / "last.log").open("w") as log:
        return psutil.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)


def _check(process: psutil.Popen, folder: Path) -> None:
    if process.wait():
        sys.exit((folder / "last.log").read_text())


def seconds(command: Sequence[object], folder: Path, cache: object = "cache") -> float:
    began = time.perf_counter()
    _check(_start(command, folder, cache), folder)
    return time.perf_counter() - began


def seconds_and_gb(command: Sequence[object], folder: Path, cache: object = "cache") -> tuple[float, float]:
    """Memory is the peak of the sum over the process tree, sampled every 20 ms, which slows the command a little."""
    began, process, peak = time.perf_counter(), _start(command, folder, cache), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    _check(process, folder)
    return time.perf_counter() - began, peak / 1e9
