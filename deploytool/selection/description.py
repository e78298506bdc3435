"""A network as data: an input reduction and a list of steps. Imports nothing heavy."""

import math
import re
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

CELL = 8
Width = Annotated[int, Meta(ge=1, le=1024)]
Span = Annotated[int, Meta(ge=1, le=64)]


class _Step(Struct, frozen=True, tag=str.lower, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Conv(_Step, frozen=True):
    """A convolution, then the activation unless `linear`. With no `filters` it is depthwise."""

    filters: Width | None
    kernel: tuple[Span, Span] = (3, 3)
    stride: Literal[1, 2] = 1
    dilation: Span = 1
    groups: Span = 1
    linear: bool = False


class Pool(_Step, frozen=True):
    """Maximum over 2 x 2."""


class Resample(_Step, frozen=True):
    """From one value per 3 pixels to one per 4, since 3 does not divide a cell."""


class Shuffle(_Step, frozen=True):
    groups: Span


class GlobalContext(_Step, frozen=True):
    """Add a projection of the whole screen's average to every position."""


class Peaks(_Step, frozen=True):
    """Add a projection of each channel's maximum over the position's row, its column or the screen; then activate."""

    over: tuple[Literal["row", "column", "screen"], ...]


class Residual(_Step, frozen=True):
    """Add the steps' result to their input; activate the sum if the last step is linear."""

    steps: tuple[Step, ...]


class Dense(_Step, frozen=True):
    """Each step sees the block's input and the results of all steps before it."""

    steps: tuple[Step, ...]


class Fractal(_Step, frozen=True):
    """The mean of one convolution and two fractals in a row, each a level shallower."""

    conv: Conv
    depth: Annotated[int, Meta(ge=1, le=5)]


class Level(_Step, frozen=True):
    """A level of a U-Net: steps that halve the size, whose result is enlarged and added to their input."""

    steps: tuple[Step, ...]


Step = Conv | Pool | Resample | Shuffle | GlobalContext | Peaks | Residual | Dense | Fractal | Level


class Design(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    reduction: Annotated[str, Meta(pattern=r"^(original|(min|max|av)([2348])(-(min|max|av)\3)*)$")]
    steps: tuple[Step, ...]
    activation: Literal["leaky", "relu", "relu6", "crelu"] = "leaky"
    norm: Literal["none", "batch", "moving"] = "none"  # "batch" uses the batch's statistics at inference too
    by_rows: bool = False  # reduce whole rows at a time: the same values, several times sooner

    @property
    def folded(self) -> Design:
        """As it is stored after training, with moving averages folded into the convolutions."""
        return replace(self, norm="none") if self.norm == "moving" else self

    @property
    def alignment(self) -> int:
        """Screens are padded to a multiple of this many pixels, so that the grid starts at the top left."""
        return math.lcm(CELL << _depth(self.steps), parse_reduction(self.reduction)[1])


def _depth(steps: tuple[Step, ...]) -> int:
    return max((isinstance(s, Level) + _depth(s.steps) for s in steps if hasattr(s, "steps")), default=0)


def parse_reduction(reduction: str) -> tuple[list[str], int]:
    """'min4-max4' gives (['min', 'max'], 4)."""
    parts = re.findall(r"(min|max|av)(\d)", reduction) or [("max", "1")]
    return [kind for kind, _ in parts], int(parts[0][1])
