"""deploytool selection: capture, audit, train, evaluate, study and detect."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from deploytool.cli.options import Json, Out, Overwrite, print_json

command = typer.Typer(help="The network that finds selected text in a screenshot.", rich_markup_mode=None)

Data = Annotated[Path, Argument(metavar="DATA", help="A data set from `selection capture`.")]
Programs = Annotated[list[str] | None, Option("--program", metavar="NAME", help="Only this program. Repeatable.")]
Steps = Annotated[int, Option(min=0, metavar="N", help="Training steps.")]
Batch = Annotated[int, Option(min=1, metavar="N", help="Crops in a step.")]
Bfloat16 = Annotated[bool, Option("--bfloat16", help="Train in 16 bits, for GPUs and CPUs that can.")]
Crop = Annotated[str, Option(metavar="HEIGHTxWIDTH", help="The size of a crop, in multiples of 8.")]
Screens = Annotated[int | None, Option(min=1, metavar="N", help="Use at most this many screens of each split.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides every random choice.")]


def _crop(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX,]\s*(\d+)\s*", text)):
        raise typer.BadParameter(f"{text!r} is not a size such as 640x960.", param_hint="--crop")
    return int(match[1]), int(match[2])


@command.command()
def capture(
    programs: Annotated[
        list[str] | None,
        Option(
            "--program", metavar="NAME", help="A known program or a .toml profile. Repeatable. Default: five kinds."
        ),
    ] = None,
    samples: Annotated[int, Option(min=1, metavar="N", help="Samples of each program that --out should hold.")] = 500,
    seed: Seed = 0,
    displays: Annotated[int | None, Option(min=1, metavar="N", help="Displays at once. Default: 3 a core.")] = None,
    pairs: Annotated[
        Path | None, Option(metavar="DIR", help="Add NAME.before.png and NAME.after.png pairs, and drive no program.")
    ] = None,
    shape: Annotated[Literal["text", "cells"], Option(help="What the pairs select.")] = "text",
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Make a data set from real programs on private displays. Run it again to resume."""
    from deploytool.selection import capture

    counts = capture(
        out, programs=programs or (), samples=samples, seed=seed, displays=displays, pairs=pairs, shape=shape
    )
    if as_json:
        print_json(counts)
    else:
        print("\n".join(f"{program}: {count} samples" for program, count in counts.items()))


@command.command()
def audit(
    data: Data,
    model: Annotated[
        str, Option("--model", metavar="MODEL", help="A .keras or .tflite file, or a name.")
    ] = "selection",
    top: Annotated[int, Option(min=0, metavar="N", help="Samples to show.")] = 100,
    exclude: Annotated[
        Path | None, Option(metavar="FILE", help="Samples to leave out from now on, one a line.")
    ] = None,
    programs: Programs = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank samples by how much a network disagrees with them. Deletes nothing."""
    from deploytool.selection import audit

    result = audit(data, model=model, top=top, exclude=exclude, programs=programs or (), out=out, overwrite=overwrite)
    if as_json:
        print_json(result)


@command.command()
def train(
    data: Data,
    design: Annotated[str, Option(metavar="NAME", help="A design's name or JSON file.")] = "selection",
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="study or tuned. Default: tuned for the shipped design, else study.")
    ] = None,
    steps: Steps = 9000,
    minutes: Annotated[float | None, Option(help="Skip steps where needed, to end the schedule in this time.")] = None,
    quantize_steps: Annotated[int, Option(min=0, metavar="N", help="Further steps, with int8 rounding.")] = 0,
    batch: Batch = 6,
    crop: Crop = "640x960",
    rate: Annotated[float | None, Option(help="The learning rate. Default: the recipe's.")] = None,
    replay: Annotated[float, Option(metavar="SHARE", help="Of each batch, returns to what went badly.")] = 0,
    whole: Annotated[float, Option(metavar="SHARE", help="Of the steps, take whole screens instead of crops.")] = 0,
    toned: Annotated[float, Option(metavar="SHARE", help="Of the crops, get random tone curves.")] = 0,
    bfloat16: Bfloat16 = False,
    drawn: Annotated[int, Option(min=0, metavar="N", help="Imitation screens to draw and train on too.")] = 0,
    drawn_kind: Annotated[str, Option(metavar="KIND", help="any, web, letter, code, terminal or sheet.")] = "any",
    screens: Screens = None,
    programs: Programs = None,
    init: Annotated[Path | None, Option(metavar="FILE", help="Start from an earlier run's weights.npz.")] = None,
    seed: Seed = 0,
    work: Annotated[Path | None, Option(metavar="DIR", help="Keep prepared screens here, for further runs.")] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a design. Run it again with the same --out to resume."""
    from deploytool.selection import train

    record = train(
        data,
        design=design,
        recipe=recipe,
        steps=steps,
        minutes=minutes,
        quantize_steps=quantize_steps,
        batch=batch,
        crop=_crop(crop),
        rate=rate,
        replay=replay,
        whole=whole,
        toned=toned,
        bfloat16=bfloat16,
        drawn=drawn,
        drawn_kind=drawn_kind,
        screens=screens,
        programs=programs or (),
        init=init,
        seed=seed,
        work=work,
        out=out,
        overwrite=overwrite,
    )
    if as_json:
        print_json(record)
    elif record.test and record.test.f is not None:
        print(f"Held-out documents: F {record.test.f:.4f} at 0.5, {record.test.best_f:.4f} at the best threshold")


@command.command()
def evaluate(
    data: Data,
    models: Annotated[
        list[str] | None, Argument(metavar="[MODEL]...", help=".keras or .tflite files, or names. Default: selection.")
    ] = None,
    split: Annotated[str, Option(metavar="NAME", help="test, validation, train or all.")] = "test",
    programs: Programs = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score models on held-out documents, beside a colour rule."""
    from deploytool.reports.terminal import print_table, print_text
    from deploytool.selection.evaluation import evaluate, figures_table

    result = evaluate(data, models or (), split=split, programs=programs or (), out=out, overwrite=overwrite)
    if as_json:
        print_json(result)
    else:
        for table in map(figures_table, result.models):
            print_text(table.title, "bold")
            print_table(table)
            print_text()


@command.command()
def study(
    data: Data,
    designs: Annotated[
        list[str] | None,
        Argument(metavar="[DESIGN]...", help="Names, JSON files, inputs or architectures. Default: both groups."),
    ] = None,
    steps: Steps = 1000,
    batch: Batch = 8,
    crop: Crop = "384x576",
    recipe: Annotated[str, Option(metavar="NAME", help="study or tuned.")] = "tuned",
    bfloat16: Bfloat16 = False,
    screens: Screens = None,
    programs: Programs = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="Runs of each design.")] = 1,
    jobs: Annotated[int, Option(min=1, metavar="N", help="Runs at once.")] = 1,
    latency: Annotated[bool, Option(help="Convert each design and time it on this computer.")] = True,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train designs at one budget, and tabulate F beside latency. Run it again to resume."""
    from deploytool.reports.terminal import print_table
    from deploytool.selection.studies import study, study_table

    result = study(
        data,
        designs or (),
        steps=steps,
        batch=batch,
        crop=_crop(crop),
        recipe=recipe,
        bfloat16=bfloat16,
        screens=screens,
        programs=programs or (),
        seeds=seeds,
        jobs=jobs,
        latency=latency,
        out=out,
    )
    if as_json:
        print_json(result)
    else:
        print_table(study_table(result))


@command.command()
def detect(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Screenshots of any size.")],
    model: Annotated[Path | None, Option(metavar="FILE.tflite", help="Default: the shipped network.")] = None,
    scale: Annotated[float, Option(metavar="RATIO", help="The screen's pixel ratio, such as 2 for Retina.")] = 1.0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find the selection in screenshots: a mask, rectangles, two pins and an overlay picture."""
    from deploytool.errors import Exit
    from deploytool.progress import printable, say
    from deploytool.selection import detect

    result = detect(images, model=model, scale=scale, out=out, overwrite=overwrite)
    if as_json:
        found = {name: one.as_json() for name, one in result.found.items()}
        print_json({"folder": result.folder, "found": found, "errors": result.errors})
    else:
        for name, one in result.found.items():
            print(printable(f"{name}: " + (f"selected from {one.start} to {one.end}" if one.rects else "no selection")))
    for message in result.errors.values():
        say(f"Error: {message}")
    if result.found:
        say(f"Masks, rectangles and overlays: {result.folder}")
    raise typer.Exit(Exit.BAD_INPUT if result.errors else Exit.DONE)
