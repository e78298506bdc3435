"""The keywords that say how to convert, for every function that converts."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from deploytool.conversion import cache
from deploytool.conversion.recipe import DEFAULT_VARIANTS, Metric, Recipe
from deploytool.outputs import PathLike


class ConversionOptions(TypedDict, total=False):
    """None means the default."""

    calibration: PathLike | np.ndarray | Mapping[str, np.ndarray] | None
    input_shape: str | None
    pixel_scale: str | None
    labels: PathLike | np.ndarray | None
    metric: str | Metric | None
    custom_objects: PathLike | None
    allow_code: bool | None
    io_type: str | None
    keep_float: Sequence[str] | None
    rewrites: bool | None


def make_recipe(variants: Sequence[str] | None, **options: Unpack[ConversionOptions]) -> Recipe:
    kinds: Any = {"calibration": _as_file, "labels": _as_file, "custom_objects": str, "keep_float": _names}
    given: Any = {
        name: kinds[name](value) if name in kinds else value for name, value in options.items() if value is not None
    }
    return Recipe(variants=tuple(dict.fromkeys(_names(variants))) or DEFAULT_VARIANTS, **given)


def _as_file(data: Any) -> Path:
    """Arrays go into the cache, where the child processes can stream them."""
    if isinstance(data, str | os.PathLike):
        return Path(data)
    with cache.draft() as folder:
        arrays: Any = dict(data) if isinstance(data, Mapping) else {"array": data}
        np.savez(folder / "data.npz", **arrays)
        return cache.keep("data", folder) / "data.npz"


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
