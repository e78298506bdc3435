"""`selection train`: check the settings, prepare the screens, and run or resume the loop."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import PathLike, claimed, output_dir
from deploytool.progress import say
from deploytool.selection.dataset import load_samples
from deploytool.selection.designs import find_design
from deploytool.selection.pages import write_training_page
from deploytool.selection.training.settings import FORMAT, RECORD, Settings, Training
from deploytool.selection.training.store import Screen, Store, source

RATES = {"study": 0.001, "tuned": 0.0025}


def train(
    data: PathLike,
    *,
    design: str = "selection",
    recipe: str | None = None,
    steps: int = 9000,
    minutes: float | None = None,
    quantize_steps: int = 0,
    batch: int = 6,
    crop: tuple[int, int] = (640, 960),
    rate: float | None = None,
    replay: float = 0,
    whole: float = 0,
    toned: float = 0,
    bfloat16: bool = False,
    drawn: int = 0,
    drawn_kind: str = "any",
    screens: int | None = None,
    programs: Sequence[str] = (),
    init: PathLike | None = None,
    seed: int = 0,
    work: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Training:
    """Write model.keras, weights.npz, training.json and training.html. The same call again resumes.

    `recipe` is "study" (the 2018 loss, optimiser and schedule) or "tuned", which is the shipped design's default.
    With `minutes`, steps are skipped where needed to end the schedule in that time.
    `replay` is the share of each batch that returns to crops and screens that went badly.
    `whole` is the share of steps that take whole screens, about as many pixels as a batch of crops has.
    `toned` is the share of crops that get random tone curves.
    `crop` is height, width. `drawn` screens join the data, of which each split gives at most `screens`.
    """
    described = find_design(design)
    recipe = recipe or ("tuned" if described == find_design("selection") else "study")
    if recipe not in RATES:
        raise InputError(f"No recipe is called {recipe!r}. Choose from: {', '.join(RATES)}.")
    if init is not None and not Path(init).is_file():
        raise InputError(f"--init {init} does not exist. Name the weights.npz of an earlier run.")
    chosen = {"design": msgspec.to_builtins(described), "recipe": recipe, "steps": steps, "batch": batch, "crop": crop}
    chosen |= {"quantize_steps": quantize_steps, "rate": RATES[recipe] if rate is None else rate, "drawn": drawn}
    chosen |= {"screens": screens, "programs": sorted(programs), "init": init and str(init), "seed": seed}
    chosen |= {"minutes": minutes, "bfloat16": bfloat16, "drawn_kind": drawn_kind, "replay": replay}
    chosen |= {"whole": whole, "toned": toned}
    try:
        settings = msgspec.convert(chosen, Settings)
    except msgspec.ValidationError as error:
        raise InputError(f"A training setting is wrong: {str(error).replace('`$.', '`')}.") from error
    splits = _splits(data, settings)
    folder = output_dir(out, "train")
    with claimed(folder):
        record = (None if overwrite else _earlier(folder / RECORD, settings)) or Training(FORMAT, settings, [])
        if not record.finished:
            from deploytool.selection.training.loop import Loop

            with tempfile.TemporaryDirectory(prefix="prepared-", dir=folder, ignore_cleanup_errors=True) as scratch:
                shared = output_dir(work or scratch, "train")
                Loop(record, folder, {name: Store(s, described.reduction, shared) for name, s in splits.items()}).run()
        write_training_page(record, folder)
    say(f"Model and learning curves: {folder}")
    return record


def _splits(data: PathLike, settings: Settings) -> dict[str, Sequence[Screen]]:
    samples = load_samples(data, programs=settings.programs)
    splits = {name: [s for s in samples if s.split == name] for name in ("train", "validation", "test")}
    if not splits["train"]:
        raise InputError(f"Every document in {data} is held out or excluded. Capture more documents.")
    if settings.screens:
        splits = {name: Random(0).sample(part, min(settings.screens, len(part))) for name, part in splits.items()}
        splits = {name: sorted(part, key=source) for name, part in splits.items()}
    return {**splits, "drawn": [f"{settings.drawn_kind}/{n}" for n in range(settings.drawn)]}


def _earlier(path: Path, settings: Settings) -> Training | None:
    if not path.exists():
        return None
    try:
        record = msgspec.json.decode(path.read_bytes(), type=Training)
    except msgspec.DecodeError as error:
        raise InputError(f"Cannot resume from {path}: {error}. Choose another --out, or pass --overwrite.") from error
    if other := [
        name for name in settings.__struct_fields__ if getattr(record.settings, name) != getattr(settings, name)
    ]:
        raise InputError(
            f"{path.parent} holds a run with another {', '.join(other)}. Choose another --out, or pass --overwrite."
        )
    return record
