"""The named designs: the shipped network, the reference, and the alternatives that the 2018 study compared."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from deploytool.errors import InputError
from deploytool.outputs import read_text
from deploytool.selection.description import (
    Conv,
    Dense,
    Design,
    Fractal,
    GlobalContext,
    Level,
    Peaks,
    Pool,
    Resample,
    Residual,
    Shuffle,
    Step,
    parse_reduction,
)

# The best F-measure that the 2018 study reports for each input reduction.
F_2018 = {
    **{"original": 0.97617, "av2": 0.96224, "max2": 0.96370, "min2-max2-av2": 0.97608, "min2-max2": 0.97391},
    **{"max2-av2": 0.97416, "av3": 0.94768, "max3": 0.95453, "min3-max3-av3": 0.97288, "av4": 0.95888},
    **{"max4": 0.95234, "min4-max4": 0.97160, "min4-max4-av4": 0.96981, "av8": 0.91882, "min8-max8-av8": 0.96481},
}
DILATIONS = (1, 2, 4, 8)


def _pointwise(filters: int, linear: bool = False, groups: int = 1) -> Conv:
    return Conv(filters, (1, 1), linear=linear, groups=groups)


def _reference_block(inner: int, kernel: tuple[int, int] | None = None, dilation: int = 1) -> Residual:
    depthwise = (Conv(None, kernel, dilation=dilation, linear=True),) if kernel else ()
    return Residual((_pointwise(inner), *depthwise, _pointwise(inner), *depthwise, _pointwise(64, linear=True)))


def _early(reduction: str, front: Sequence[Step], between: Sequence[Step] = ()) -> Design:
    context = [step for dilation in (2, 4, 8, 1) for step in (*between, Conv(64, dilation=dilation))]
    return Design(reduction, (*front, Conv(16), Pool(), Conv(32), Pool(), Conv(64), *context))


def _baseline(
    block: Callable[[int], Sequence[Step]] = lambda d: [Conv(32, dilation=d)],
    dilations: Sequence[int] = DILATIONS,
    front: Sequence[Step] = (Conv(32, stride=2),),
    back: Sequence[Step] = (Conv(32),),
) -> Design:
    """A small dilated network. Each alternative changes one thing in it."""
    return Design("min4-max4", (*front, *(step for d in dilations for step in block(d)), *back))


def _with_input(reduction: str) -> Design:
    halve = Conv(32, stride=2)
    fronts: dict[int, list[Step]] = {
        1: [Conv(8, stride=2), Conv(16, stride=2), halve],
        2: [Conv(16, stride=2), halve],
        3: [Conv(16), Resample(), halve],
        4: [halve],
        8: [Conv(32)],
    }
    return replace(_baseline(front=fronts[parse_reduction(reduction)[1]]), reduction=reduction)


def _separable(side: int) -> Design:
    return _baseline(lambda d: [Conv(None, (side, side), dilation=d, linear=True), _pointwise(64)])


def _shipped() -> Design:
    """Nearly all weights are at 1/16 to 1/64 scale, in plain convolutions, which 8-bit kernels run best.

    The peaks let a patch be judged by the rest of its row, its column and the screen, at almost no cost.
    """
    near, far, farther = (Residual((Conv(32, dilation=dilation, linear=True),)) for dilation in (1, 2, 4))
    halve = Conv(32, stride=2)
    at64 = Level((halve, near, Peaks(("screen", "row", "column")), far, farther))
    at32 = Level((halve, near, Peaks(("row", "column")), at64, near))
    at16 = Level((halve, near, at32, Peaks(("row",)), near))
    return Design("min4-max4", (halve, _pointwise(32), at16, Conv(16)), activation="relu", by_rows=True)


INPUTS = {f"input-{reduction}": _with_input(reduction) for reduction in F_2018}
ARCHITECTURES = {
    "reference": Design(
        "min4-max4",
        (
            Conv(64, stride=2),
            _reference_block(64),
            *(_reference_block(32, (3, 3), dilation) for dilation in (1, 2, 4, 8, 16)),
            _reference_block(16, (1, 7), 5),
            _reference_block(16, (7, 1), 5),
            _reference_block(64),
        ),
    ),
    "fast": _shipped(),
    "early": _early("original", [Conv(8), Pool()]),
    "early-pooled": _early("av2", []),
    "bottleneck": _early("original", [Conv(8), Pool()], [_pointwise(32)]),
    "baseline": _baseline(),
    "unet": _baseline(lambda _: [Level((Pool(), Conv(32), Level((Pool(), Conv(32), Conv(32))), Conv(32)))], [1]),
    "global-pool": _baseline(back=[GlobalContext(), Conv(32)]),
    "fibonacci": _baseline(dilations=(1, 2, 3, 5, 8, 13)),
    "residual": _baseline(lambda d: [Residual((Conv(32, dilation=d, linear=True),))]),
    "residual-before": _baseline(lambda d: [Residual((Conv(32, dilation=d),))]),
    "dense": _baseline(lambda _: [Dense(tuple(Conv(16, dilation=d) for d in DILATIONS)), _pointwise(32)], [1]),
    "fractal": _baseline(lambda d: [Fractal(Conv(32, dilation=d), 2)], (2, 6)),
    "batch-norm": replace(_baseline(), norm="batch"),
    "moving-norm": replace(_baseline(), norm="moving"),
    "separable3": _separable(3),
    "separable5": _separable(5),
    "lines": _baseline(lambda d: [Conv(32, (1, 7), dilation=d, linear=True), Conv(32, (7, 1), dilation=d)]),
    "grouped": _baseline(lambda d: [Conv(32, dilation=d, groups=4), _pointwise(32)]),
    "shuffled": _baseline(lambda d: [Conv(None, dilation=d, linear=True), _pointwise(64, groups=4), Shuffle(4)]),
    "conv-pool": _baseline(front=[Conv(16), Pool()]),
    "conv-strided": _baseline(front=[Conv(16), Conv(32, stride=2)]),
    "relu": replace(_baseline(), activation="relu"),
    "crelu": replace(_baseline(), activation="crelu"),
}
DESIGNS = ARCHITECTURES | INPUTS


def find_design(name: str) -> Design:
    """A design by its name, with or without 'selection-', or from a JSON file."""
    short = "fast" if name == "selection" else name.removeprefix("selection-")
    if short in DESIGNS:
        return DESIGNS[short]
    if not Path(name).is_file():
        raise InputError(f"No design is called {name!r}. Name a JSON file, or one of: {', '.join(DESIGNS)}.")
    try:
        return msgspec.json.decode(read_text(Path(name)), type=Design)
    except msgspec.DecodeError as error:
        raise InputError(f"{name} is not a design in JSON: {error}.") from error
