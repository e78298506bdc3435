"""What decides a training run, and what it leaves in training.json. Imports nothing heavy."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from deploytool.selection.description import CELL, Design
from deploytool.selection.scores import Scores

FORMAT = 1
RECORD, MODEL, WEIGHTS = "training.json", "model.keras", "weights.npz"
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Side = Annotated[int, Meta(ge=CELL, le=4096, multiple_of=CELL)]


class Settings(Struct, frozen=True, kw_only=True):
    design: Design
    recipe: Literal["study", "tuned"]
    steps: Count
    minutes: Annotated[float, Meta(gt=0)] | None
    quantize_steps: Count
    batch: Positive
    crop: tuple[Side, Side]  # height, width
    rate: Annotated[float, Meta(gt=0, le=1)]
    bfloat16: bool
    drawn: Count
    drawn_kind: Literal["any", "web", "letter", "code", "terminal", "sheet"]
    screens: Positive | None
    programs: tuple[str, ...]
    init: str | None
    seed: Count
    replay: Annotated[float, Meta(ge=0, lt=1)] = 0
    whole: Annotated[float, Meta(ge=0, le=1)] = 0
    toned: Annotated[float, Meta(ge=0, le=1)] = 0


class Round(Struct):
    step: int  # of the schedule
    taken: int  # steps in this round: fewer than the schedule's if time ran out
    loss: float
    validation_f: float | None
    seconds: float


class Training(Struct):
    format: int
    settings: Settings
    curve: list[Round]
    finished: bool = False
    weights: int | None = None  # how many
    bias_shift: float | None = None
    test: Scores | None = None  # cells of all held-out documents together
    test_by_program: dict[str, Scores] = {}
