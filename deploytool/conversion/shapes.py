"""The --input-shape option."""

import math
import re
from collections.abc import Mapping, Sequence

from deploytool.errors import InputError

MAX_INPUT_VALUES = 2**27  # an 8K RGB frame has 2**26.6
Shape = tuple[int, ...]


def spell(shape: Sequence[int | None]) -> str:
    return "x".join("?" if side is None else str(side) for side in shape) or "a single value"


def parse_shapes(text: str | None) -> dict[str, Shape]:
    """Read `224x224x3`, `(1, 224, 224, 3)` or `a=1x8 b=1x4`. A shape with no name has the key ""."""
    if text is None:
        return {}
    first, *rest = re.split(r"([^\s,;=]+)\s*=", text)
    pairs = list(zip(rest[::2], rest[1::2], strict=True)) or [("", first)]
    shapes = {}
    for name, sides in pairs:
        words = re.split(r"\s*[xX\u00d7*,]\s*|\s+", sides.strip().strip("()[],; \t"))
        if words[0] == "None":
            words[0] = "1"
        if (rest and first.strip()) or name in shapes or not all(re.fullmatch(r"[1-9][0-9]{0,11}", w) for w in words):
            raise InputError(f"Cannot read --input-shape {text!r}. Write it as 224x224x3, or as 'a=1x8 b=1x4'.")
        shapes[name] = _within_limit(tuple(map(int, words)))
    return shapes


def _within_limit(shape: Shape) -> Shape:
    if math.prod(shape) > MAX_INPUT_VALUES:
        raise InputError(
            f"An input of {spell(shape)} is past the limit of {MAX_INPUT_VALUES:,} values. Use a smaller one."
        )
    return shape


def settle_shapes(declared: Mapping[str, Sequence[int | None] | None], text: str | None) -> list[Shape]:
    """A static shape for each input, at batch 1. A declared shape of None says that even the rank is open."""
    given = parse_shapes(text)
    if "" in given:
        unsettled = [name for name, shape in declared.items() if shape is None or None in shape[1:]] or list(declared)
        if len(unsettled) > 1:
            example = " ".join(f"{name}=SHAPE" for name in unsettled)
            raise InputError(f"The model has several inputs, so name each: --input-shape '{example}'.")
        given = {unsettled[0]: given[""]}
    for name in given.keys() - declared.keys():
        raise InputError(f"--input-shape names {name!r}, but the model's inputs are {', '.join(declared)}.")
    return [_within_limit(_settle(name, shape, given.get(name))) for name, shape in declared.items()]


def _settle(name: str, declared: Sequence[int | None] | None, given: Shape | None) -> Shape:
    if declared is None:
        if given is None:
            raise InputError("The model does not record the shape of its input. Pass --input-shape, as in 1x224x224x3.")
        return given if given[0] == 1 and len(given) > 1 else (1, *given)
    sides = [1 if axis == 0 and side is None else side for axis, side in enumerate(declared)]
    if given is None:
        if None in sides:
            example = spell([side or 224 for side in sides])
            raise InputError(f"Input {name!r} has the open shape {spell(sides)}. Pass --input-shape, as in {example}.")
        return tuple(side or 0 for side in sides)
    if len(given) == len(sides) - 1:
        shape = (sides[0] or 1, *given)
    elif len(given) == sides.count(None):
        fill = iter(given)
        shape = tuple(side or next(fill) for side in sides)
    else:
        shape = given
    if len(shape) != len(sides) or any(side not in (None, wanted) for side, wanted in zip(sides, shape, strict=True)):
        raise InputError(
            f"--input-shape {spell(given)} does not fit input {name!r}, which is {spell(sides)} at batch 1. "
            + ("Change only the sides marked ?." if None in sides else "Its size is fixed, so leave the option out.")
        )
    return shape
