"""`selection study`: train designs at one budget, and tabulate F beside latency."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median

import msgspec

from deploytool.errors import DeployError, InputError
from deploytool.outputs import PathLike, output_dir, write_atomic
from deploytool.progress import bar, say
from deploytool.reports.charts import Point, Series, xy_chart
from deploytool.reports.table import Entry, Table
from deploytool.selection import pages
from deploytool.selection.builtin import design_source
from deploytool.selection.dataset import load_samples
from deploytool.selection.designs import ARCHITECTURES, DESIGNS, F_2018, INPUTS, find_design
from deploytool.selection.training.child import in_child
from deploytool.selection.training.run import train
from deploytool.selection.training.settings import MODEL, Training

FORMAT = 1
GROUPS = {"inputs": list(INPUTS), "architectures": list(ARCHITECTURES)}
TIMING_ROUNDS = 3


class Row(msgspec.Struct):
    design: str
    weights: int | None
    best_f: list[float]  # on held-out documents, for each seed
    latency_ms: float | None  # the float file at 1440 x 900, on one thread of this computer
    f_2018: float | None


class Study(msgspec.Struct):
    format: int
    budget: str
    rows: list[Row]


def study(
    data: PathLike,
    designs: Sequence[str] = (),
    *,
    steps: int = 1000,
    batch: int = 8,
    crop: tuple[int, int] = (384, 576),
    recipe: str = "tuned",
    bfloat16: bool = False,
    screens: int | None = None,
    programs: Sequence[str] = (),
    seeds: int = 1,
    jobs: int = 1,
    latency: bool = True,
    out: PathLike | None = None,
) -> Study:
    """Write study.json and study.html, and a folder for each run. The same call again resumes, or adds seeds.

    `designs` are names, JSON files, "inputs" or "architectures"; by default, both groups.
    """
    names = [n.removeprefix("selection-") for group in designs or GROUPS for n in GROUPS.get(group, [group])]
    labels = {name: Path(name).stem for name in ("fast" if name == "selection" else name for name in names)}
    for name in labels:
        find_design(name)
    if len(set(labels.values())) < len(labels):
        raise InputError("Two designs have the same name. Rename one of the files.")
    if not any(sample.mask().any() for sample in load_samples(data, "test", programs)):
        raise InputError(f"{data} has no held-out document with a selection to score. Capture more documents.")
    folder = output_dir(out, "study")
    if jobs > 1:  # so that the jobs can share a GPU
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    runs = [(name, seed) for seed in range(seeds) for name in labels]
    with tempfile.TemporaryDirectory(prefix="prepared-", dir=folder) as work, bar("Training", len(runs)) as advance:
        common = partial(train, data, steps=steps, batch=batch, crop=crop, recipe=recipe, screens=screens, work=work)

        def run(choice: tuple[str, int]) -> Training:
            name, seed = choice
            target = folder / f"{labels[name]}-{seed}"
            call = partial(common, design=name, programs=programs, bfloat16=bfloat16, seed=seed, out=target)
            record = call() if jobs == 1 or (target / MODEL).exists() else in_child(call)
            advance(1)
            return record

        with ThreadPoolExecutor(jobs) as pool:
            results = map(run, runs) if jobs == 1 else pool.map(run, runs)
            records = dict(zip(runs, results, strict=True))
    times = _latencies(list(labels)) if latency else {}
    rows = []
    for name, label in labels.items():
        tests = [records[name, seed].test for seed in range(seeds)]
        best = [test.best_f for test in tests if test and test.best_f is not None]
        earlier = F_2018.get(name.removeprefix("input-")) if name in DESIGNS else None
        rows.append(Row(label, records[name, 0].weights, best, times.get(name), earlier))
    result = Study(FORMAT, f"{steps} steps of {batch} crops of {crop[1]} x {crop[0]}, {recipe} recipe", rows)
    write_atomic(folder / "study.json", msgspec.json.encode(result))
    dots = [Point(row.latency_ms, fmean(row.best_f), row.design) for row in rows if row.latency_ms and row.best_f]
    chart = xy_chart([Series("Designs", dots)], "Latency (ms)", "Best F", y_from_zero=False)
    pages.write_page(folder / "study.html", "Study", [pages.Section("Designs", chart=chart, table=study_table(result))])
    say(f"Table and chart: {folder / 'study.html'}")
    return result


def _latencies(names: list[str]) -> dict[str, float]:
    """All files are converted first, then timed in turns, so that a slow spell does not fall on one design."""
    from deploytool.conversion.pipeline import convert_model
    from deploytool.conversion.recipe import Recipe
    from deploytool.runners.host import HostRunner
    from deploytool.runners.runner import Job

    jobs = []
    for name in names:
        source = msgspec.structs.replace(design_source(name, name), calibration=None)
        (artifact,) = convert_model(source, Recipe(variants=("float",)))
        if artifact.path is None:
            raise DeployError(f"{name}: {artifact.error}")
        jobs.append(Job(artifact.path, runs=5, warmup=1))
    rounds = [HostRunner().time_many(jobs) for _ in range(TIMING_ROUNDS)]
    return {name: median(ms for timings in rounds for ms in timings[n].samples_ms) for n, name in enumerate(names)}


def study_table(result: Study) -> Table:
    rows: list[list[Entry]] = [
        [
            row.design,
            pages.number(row.weights, ",d"),
            pages.number(fmean(row.best_f) if row.best_f else None),
            pages.number(max(row.best_f) - min(row.best_f) if len(row.best_f) > 1 else None),
            pages.number(row.f_2018),
            pages.number(row.latency_ms, ".1f"),
        ]
        for row in result.rows
    ]
    return Table(["Design", "Weights", "Best F", "Range over seeds", "F in 2018", "ms"], rows, result.budget)
