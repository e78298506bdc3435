"""How often `compare` is right, beside running all of A and then all of B.

    python -m benchmarks.gate simulated [--trials N]
    python -m benchmarks.gate host [--trials N]

The simulated phone warms up by as much as 30%, wanders, and differs by 2% from one process to the next. On the host,
the models are chains of 20 and of 22 equal convolutions, so the second has 10% more work, and a neighbour process
for each core streams through memory in random bursts, half of the time.
"A then B" takes as many runs of each as ten pairs do, and fails a change whose mean is over 5% slower.
"""

import itertools
import math
import multiprocessing
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

import deploytool
from benchmarks.processes import parser
from deploytool.graph import ir
from deploytool.measure.compare import RUNS
from deploytool.measure.verdict import LOOKS, decide
from deploytool.runners.host import HostRunner
from deploytool.runners.runner import Job

THRESHOLD = 5
Trial = Callable[[bool], tuple[str, str]]  # whether the candidate is slower -> the verdicts of both methods


def naive(base_ms: float, candidate_ms: float) -> str:
    return "regressed" if candidate_ms > base_ms * (1 + THRESHOLD / 100) else "pass"


def drifting_phone(chance: random.Random) -> Callable[[float], float]:
    heating, patience, launches, wander = chance.uniform(0, 0.3), chance.uniform(5, 40), 0, 0.0

    def launch(work: float) -> float:
        nonlocal launches, wander
        launches, wander = launches + 1, wander + chance.gauss(0, 0.005)
        return work * (1 + heating * -math.expm1(-launches / patience)) * math.exp(wander + chance.gauss(0, 0.02))

    return launch


def simulated(chance: random.Random) -> Trial:
    def trial(slower: bool) -> tuple[str, str]:
        work, phone, other = (1.0, 1.1 if slower else 1.0), drifting_phone(chance), drifting_phone(chance)

        def pair(base_first: bool) -> tuple[float, float]:
            times = {side: phone(work[side]) for side in ((0, 1) if base_first else (1, 0))}
            return times[0], times[1]

        in_order = [sum(other(each) for _ in range(LOOKS[0])) for each in work]
        return decide(pair, THRESHOLD, 1, chance).verdict, naive(*in_order)

    return trial


def chain(length: int, file: Path) -> Path:
    numbers, tensors = np.random.default_rng(0), [ir.Tensor((1, 24, 24, 32)) for _ in range(length + 1)]
    options, bias = ir.options("Conv2D", strideW=1, strideH=1), ir.constant(np.zeros(32))
    nodes = [
        ir.Node("CONV_2D", [before, ir.constant(numbers.normal(0, 1 / 17, (32, 3, 3, 32))), bias], [after], options)
        for before, after in itertools.pairwise(tensors)
    ]
    file.write_bytes(ir.write(ir.Graph(nodes, tensors[:1], tensors[-1:])))
    return file


def neighbour(seed: int) -> None:
    chance, memory = random.Random(seed), np.zeros(2**23)
    while multiprocessing.parent_process().is_alive():
        until = time.monotonic() + chance.expovariate(1 / 0.3)
        while time.monotonic() < until:
            memory += 1
        time.sleep(chance.expovariate(1 / 0.3))


def on_host(folder: Path) -> Trial:
    files = [chain(length, folder / f"{length}.tflite") for length in (20, 22)]
    for seed in range(multiprocessing.cpu_count()):
        multiprocessing.Process(target=neighbour, args=(seed,), daemon=True).start()

    def trial(slower: bool) -> tuple[str, str]:
        pair = files[0], files[slower]
        result = deploytool.compare(*pair, devices="host", layers="none", out=folder / "out", overwrite=True)
        means = [HostRunner().time(Job(file, runs=RUNS * LOOKS[0])).latency_ms.mean for file in pair]
        return result.comparisons[0].verdict, naive(*means)

    return trial


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("where", choices=("simulated", "host"))
    arguments.add_argument("--trials", type=int, help="of each case; default 10,000 simulated or 100 on the host")
    args = arguments.parse_args()
    trials = args.trials or (100 if args.where == "host" else 10_000)
    counts = Counter[tuple[str, bool, str]]()
    with tempfile.TemporaryDirectory() as folder:
        trial = on_host(Path(folder)) if args.where == "host" else simulated(random.Random(0))
        for slower in (False, True) * trials:
            for method, verdict in zip(("compare", "A then B"), trial(slower), strict=True):
                counts[method, slower, verdict] += 1
    print(f"| Method, {trials} trials | False alarms | Unchanged passed | 10% slowdowns caught |\n|---|--:|--:|--:|")
    for method in ("compare", "A then B"):
        cases = ((False, "regressed"), (False, "pass"), (True, "regressed"))
        print(f"| {method} | " + " | ".join(f"{counts[method, *case] / trials:.1%}" for case in cases) + " |")


if __name__ == "__main__":
    main()
