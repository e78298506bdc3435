"""Time `deploytool history` with 10,000 made-up results, and count the steps that it finds in simulated noise.

python -m benchmarks.large_history
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from deploytool.reports.steps import find_steps
from deploytool.results.format import Provenance, Result
from tests.reports.made import bench, points, run

RESULTS = 10_000


def seconds(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "deploytool", "history", *arguments, "--out", "page"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def time_store(name: str, result: Result) -> None:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for n in range(RESULTS + 1):
            result.id, result.provenance = str(n), Provenance(commit=f"{rng.getrandbits(160):040x}")
            for each in result.runs:
                each.latency_ms.mean = (10 + n // 2500) * rng.lognormvariate(0, 0.02)
            job = folder / ("last" if n == RESULTS else f"results/{n:05}")
            job.mkdir(parents=True)
            size = (job / "result.json").write_bytes(msgspec.json.encode(result))
        times = " | ".join(f"{seconds(folder, *added):.2f} s" for added in (["results"], ["last"]))
        megabytes = (folder / "deploytool-history.db").stat().st_size / 1e6
        print(f"| {name}, {size / 1e3:.0f} kB each | {times} | {megabytes:.0f} MB |")


def count_steps(noise: float, trials: int = 500) -> None:
    """Trends of 100 results, 2% of which are stalls that take half as long again."""
    rng, false, found = random.Random(1), 0, 0
    for _ in range(trials):
        flat = [10 * rng.lognormvariate(0, noise) * (1.5 if rng.random() < 0.02 else 1) for _ in range(100)]
        false += bool(find_steps(points(flat), 5))
        at = rng.randrange(10, 90)
        steps = find_steps(points(flat[:at] + [1.1 * time for time in flat[at:]]), 5)
        found += any(abs(step.index - at) <= 2 for step in steps)
    print(f"| {noise:.0%} | {false / trials:.1%} | {found / trials:.1%} |")


def main() -> None:
    print("| Results of three variants | Add 10,000 and chart | Add one more and chart | Store |\n|---|--:|--:|--:|")
    time_store("Totals only", Result(runs=[run(variant) for variant in ("float", "fake-quant", "int8")]))
    time_store("70 layers and 50 samples", bench(count=70))
    print("\n| Noise | Flat trends with a step marked | 10% steps found within 2 results |\n|--:|--:|--:|")
    for noise in (0.01, 0.02, 0.04):
        count_steps(noise)


if __name__ == "__main__":
    main()
