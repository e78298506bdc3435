"""Seeded faults during `bench`, through a real adb server and real adbd. Needs what the phone tests need.

    python -m benchmarks.faults [--count 200] [--first SEED] [--jobs N]

Each seed hits one of two phones in mid-push, mid-run or mid-pull, while two Keras models are measured. It passes if
every recorded time is the right one for its phone and file, the outputs match Keras's, the other phone loses nothing,
a passing fault costs no cell, and --resume finishes the rest without repeating any.
"""

import contextlib
import io
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import deploytool
from benchmarks import processes
from tests.phone.faults import FAULTS, Scenario, run_scenario
from tests.phone.lab import MODELS, open_lab

OUTCOMES = ("recovered by itself", "finished by --resume", "lost or wrong")


def trial(seed: int, models: list[Path]) -> tuple[str, str, float]:
    scenario, log, start = Scenario.from_seed(seed), io.StringIO(), time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab, contextlib.redirect_stderr(log):
            outcome = OUTCOMES[0] if run_scenario(scenario, lab, models) else OUTCOMES[1]
    except Exception:
        print(f"{time.strftime('%T')} {scenario}\n{log.getvalue()}{traceback.format_exc()}", file=sys.stderr)
        outcome = OUTCOMES[2]
    return scenario.fault, outcome, time.monotonic() - start


def main() -> None:
    parser = processes.parser(__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"DEPLOYTOOL_CACHE": f"{folder}/cache", "DEPLOYTOOL_LOCKS": f"{folder}/locks"}
        models = [Path(shutil.copy(MODELS / name, folder)) for name in ("swish_se.keras", "two_io.keras")]
        deploytool.bench(models, devices="host", variants="float", runs=1, out=f"{folder}/converted")
        with ProcessPoolExecutor(args.jobs) as pool:
            seeds = range(args.first, args.first + args.count)
            results = list(pool.map(trial, seeds, [models] * args.count))
    counts = Counter((fault, outcome) for fault, outcome, _ in results)
    print(f"| Fault | {' | '.join(OUTCOMES)} | longest trial, s |\n|---|---|---|---|---|")
    for fault in FAULTS:
        longest = max((seconds for name, _, seconds in results if name == fault), default=0)
        print(f"| {fault} | {' | '.join(str(counts[fault, outcome]) for outcome in OUTCOMES)} | {longest:.0f} |")
    sys.exit(any(outcome == OUTCOMES[2] for _, outcome, _ in results))


if __name__ == "__main__":
    main()
