"""`selection evaluate`: score models on held-out documents, beside the colour rule."""

import os
from collections.abc import Callable, Sequence
from statistics import fmean

import msgspec
from msgspec import Struct

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir, write_atomic
from deploytool.progress import say
from deploytool.reports.charts import Point, Series, xy_chart
from deploytool.reports.table import Entry, Table
from deploytool.selection import pages, scores
from deploytool.selection.builtin import DEFAULT_MODEL
from deploytool.selection.dataset import load_samples
from deploytool.selection.judging import SIZES, Judgement, judge
from deploytool.selection.predictors import COLOUR_RULE, load_predictor

FORMAT = 1
WORST = 12


class Figures(scores.Scores):
    screens: int
    words_found: float | None
    pins_right: float | None
    false_alarms: float | None  # the share of screens with no selection that yield a rectangle


class ModelFigures(Struct):
    model: str
    mean_f: float | None  # at threshold 0.5, averaged over programs
    overall: Figures
    programs: dict[str, Figures]
    sizes: dict[str, Figures]
    themes: dict[str, Figures]
    roc: list[tuple[float, float]]
    worst: list[str]


class Evaluation(Struct):
    format: int
    split: str
    models: list[ModelFigures]


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _figures(judgements: list[Judgement]) -> Figures:
    return Figures(
        **msgspec.structs.asdict(scores.score(sum(j.tally.astype(int) for j in judgements))),  # type: ignore[arg-type]
        screens=len(judgements),
        words_found=_mean([j.found for j in judgements if j.size == "word"]),
        pins_right=_mean([j.pins_right for j in judgements]),
        false_alarms=_mean([j.rects > 0 for j in judgements if j.size == "none"]),
    )


def _summary(model: str, judgements: list[Judgement]) -> ModelFigures:
    def by(key: Callable[[Judgement], str], order: Sequence[str] = ()) -> dict[str, Figures]:
        groups = {name: [j for j in judgements if key(j) == name] for name in order or sorted({*map(key, judgements)})}
        return {name: _figures(group) for name, group in groups.items() if group}

    programs = by(lambda j: j.sample.program)
    curve = scores.roc(sum(j.tally.astype(int) for j in judgements)).T.round(6).tolist()  # type: ignore[arg-type]
    worst = sorted((j for j in judgements if j.wrong_cells), key=lambda j: -j.disagreement)[:WORST]
    return ModelFigures(
        model,
        _mean([figures.f for figures in programs.values()]),
        _figures(judgements),
        programs,
        by(lambda j: j.size, SIZES),
        by(lambda j: j.sample.theme),
        list(dict.fromkeys((x, y) for x, y in curve)),
        [j.sample.id for j in worst],
    )


def evaluate(
    data: PathLike,
    models: PathLike | Sequence[PathLike] = (),
    *,
    split: str = "test",
    programs: Sequence[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Write evaluation.json and evaluation.html. A model is a .keras or .tflite file, or a built-in name."""
    given = [models] if isinstance(models, str | os.PathLike) else models
    names = list(dict.fromkeys([*map(str, given or [DEFAULT_MODEL]), COLOUR_RULE]))
    samples = load_samples(data, split, programs)
    if not samples:
        raise InputError(f"{data} has no documents in the {split} split. Capture more, or pass --split all.")
    predictors = [load_predictor(name) for name in names]
    folder = output_dir(out, "evaluate", protect=("evaluation.json",), overwrite=overwrite)
    result = Evaluation(FORMAT, split, [*map(_summary, names, judge(samples, predictors), strict=True)])
    write_atomic(folder / "evaluation.json", msgspec.json.encode(result))

    curves = [Series(m.model, [Point(*point) for point in m.roc], line=True, dots=False) for m in result.models]
    sections = [pages.Section("ROC", chart=xy_chart(curves, "False positive rate", "True positive rate"))]
    by_id = {sample.id: sample for sample in samples}
    for model, predictor in zip(result.models, predictors, strict=True):
        worst = [] if model.model == COLOUR_RULE else model.worst
        pictures = [(name, pages.overlay(by_id[name], predictor)) for name in worst]
        sections.append(pages.Section(model.model, table=figures_table(model), pictures=pictures))
    pages.write_page(folder / "evaluation.html", f"Selection networks on the {split} split", sections)
    say(f"Figures and worst cases: {folder / 'evaluation.html'}")
    return result


def figures_table(model: ModelFigures) -> Table:
    groups = {"all": model.overall, **model.programs}
    groups |= {f"size: {name}": figures for name, figures in model.sizes.items()}
    groups |= {f"theme: {name}": figures for name, figures in model.themes.items()}
    rows: list[list[Entry]] = [
        [
            name,
            pages.number(f.screens, "d"),
            *map(pages.number, (f.precision, f.recall, f.f, f.best_f, f.roc_area)),
            *(pages.number(share, ".1%") for share in (f.words_found, f.pins_right, f.false_alarms)),
        ]
        for name, f in groups.items()
    ]
    columns = ["Group", "Screens", "Precision", "Recall", "F", "Best F", "ROC area", "Words", "Pins", "False alarms"]
    return Table(columns, rows, f"{model.model}: F {pages.number(model.mean_f).text}, averaged over programs")
