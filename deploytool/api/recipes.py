"""The keywords that say how to convert, for every function that converts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from deploytool.conversion.recipe import DEFAULT_VARIANTS, Metric, Recipe
from deploytool.outputs import PathLike


class ConversionOptions(TypedDict, total=False):
    """None means the default."""

    calibration: PathLike | None
    input_shape: str | None
    pixel_scale: str | None
    labels: PathLike | None
    metric: str | Metric | None
    custom_objects: PathLike | None
    allow_code: bool | None
    io_type: str | None
    keep_float: Sequence[str] | None
    rewrites: bool | None


def make_recipe(variants: Sequence[str] | None, **options: Unpack[ConversionOptions]) -> Recipe:
    kinds: Any = {"calibration": Path, "labels": Path, "custom_objects": str, "keep_float": _names}
    given: Any = {
        name: kinds[name](value) if name in kinds else value for name, value in options.items() if value is not None
    }
    return Recipe(variants=tuple(dict.fromkeys(_names(variants))) or DEFAULT_VARIANTS, **given)


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
