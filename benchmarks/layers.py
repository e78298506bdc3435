"""How good per-layer times are on the host: the profiler against the total, and slices against the profiler.

    python -m benchmarks.layers MODEL... [--repeats N]

MODEL is anything that `deploytool bench` takes. The two methods run in turns, and each layer's time is the median of
the repeats' means. "Large" layers have at least 2% of the profiler's time. A second series of the profiler's own shows
how well the truth agrees with itself on this machine. Those two columns count the large layers within 20%.
"""

import tempfile
from collections import defaultdict
from statistics import median

import deploytool
from benchmarks.processes import parser
from deploytool.results.format import Run

VARIANTS = ["float", "int8"]
LARGE, AGREEMENT = 0.02, 0.2


def layer_times(runs: list[Run]) -> dict[tuple[str, ...], float]:
    times = defaultdict(list)
    for row in (row for run in runs for row in run.layers):
        times[tuple(row.names)].append(row.mean_ms or 0)
    return {names: median(values) for names, values in times.items()}


def paired(truth: dict[tuple[str, ...], float], sliced: dict[tuple[str, ...], float]) -> list[tuple[str, float, float]]:
    """Where the methods divide layers into rows differently, overlapping rows are summed on both sides."""
    groups: list[set[str]] = []
    for names in [*truth, *sliced]:
        touching = [group for group in groups if not group.isdisjoint(names)]
        groups = [group for group in groups if group not in touching] + [set(names).union(*touching)]
    return [
        (min(group), *(sum(ms for names, ms in side.items() if names[0] in group) for side in (truth, sliced)))
        for group in groups
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+")
    arguments.add_argument("--repeats", type=int, default=3)
    args = arguments.parse_args()
    print("| Model | Variant | On named layers | Rows / total | Large layers | Profiler again | Slices | Worst slice |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for model in args.models:
        runs = defaultdict(list)
        for series in ("profiler", "slices", "profiler again") * args.repeats:
            with tempfile.TemporaryDirectory() as out:
                result = deploytool.bench(
                    model, devices="host", variants=VARIANTS, layers=series.split()[0], runs=20, out=out
                )
            for run in result.runs:
                runs[run.variant, series].append(run)
        for variant in VARIANTS:
            profiled = runs[variant, "profiler"]
            truth, first = layer_times(profiled), profiled[0]
            total = sum(truth.values())
            named = sum(truth[tuple(row.names)] for row in first.layers if row.match == "exact") / total
            share = total / median(run.latency_ms.mean or 0 for run in profiled)
            again, sliced = (
                {
                    name: other / ms - 1
                    for name, ms, other in paired(truth, layer_times(runs[variant, series]))
                    if ms >= LARGE * total
                }
                for series in ("profiler again", "slices")
            )
            worst = max(sliced, key=lambda name: abs(sliced[name]))
            agreeing = [sum(abs(gap) <= AGREEMENT for gap in gaps.values()) for gaps in (again, sliced)]
            cells = [
                first.model,
                variant,
                f"{named:.1%}",
                f"{share:.2f}",
                len(sliced),
                *agreeing,
                f"{sliced[worst]:+.0%} {worst}",
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
