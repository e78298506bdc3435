"""deploytool.convert"""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import msgspec
from msgspec.structs import asdict, replace

from deploytool.api.models import Model, resolve_source
from deploytool.api.recipes import ConversionOptions, make_recipe
from deploytool.conversion import cache
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.pipeline import complete, convert_model, data_hash
from deploytool.conversion.recipe import Artifact, Recipe, Source
from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir, sha256, write_atomic
from deploytool.progress import say

RECORD_FORMAT = 1


def convert(
    model: Model,
    *,
    variants: Sequence[str] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[ConversionOptions],
) -> list[Artifact]:
    """Write `<out>/<model>.<variant>.tflite`, with its recipe beside it, for each variant.

    Without calibration data the default is `float` alone. If a variant fails, the others are written first and
    InputError is raised then.
    """
    source = resolve_source(model, options.get("input_shape"))
    if source.path and model_kind(source.path) == "tflite":
        raise InputError(f"{source.path} is converted already. Give the Keras model, or measure this file with bench.")
    has_data = options.get("calibration") is not None or source.calibration is not None
    recipe = complete(source, make_recipe(variants or (None if has_data else ["float"]), **options))
    if recipe.io_type != "float" and "int8" not in recipe.variants:
        raise InputError("--io-type applies to the int8 variant. Ask for that variant, with --calibration.")
    if out is not None and Path(out).is_file():
        raise InputError(f"--out {out} is a file. Name a folder.")
    with contextlib.closing(convert_model(source, recipe)) as made:
        artifacts = list(made)
    if not variants and not has_data:
        say("fake-quant and int8 are left out: they need --calibration.")
    written = deliver([artifact for artifact in artifacts if not artifact.error], source, recipe, out, overwrite)
    if errors := [artifact.error for artifact in artifacts if artifact.error]:
        raise InputError("\n".join([*errors, *(f"Wrote {artifact.path}." for artifact in written)]))
    return written


def deliver(
    artifacts: Sequence[Artifact], source: Source, recipe: Recipe, out: PathLike | None, overwrite: bool
) -> list[Artifact]:
    """Copy files out of the cache, each with a record of its making. A different file in the way stops them all."""
    if not artifacts:
        return []
    folder = output_dir(out, "convert")
    stem = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", source.name)
    targets = [folder / f"{stem}.{artifact.variant}.tflite" for artifact in artifacts]
    for artifact, target in zip(artifacts, targets, strict=True):
        assert artifact.file
        if not overwrite and target.exists() and sha256(target) != artifact.file.sha256:
            raise InputError(f"{target} exists already, and differs. Choose another --out, or pass --overwrite.")
    settings = {name: value for name, value in asdict(recipe).items() if name not in ("variants", "timing_only")}
    settings["metric"] = getattr(recipe.metric, "__name__", recipe.metric)
    origin = {
        "recipe": settings,
        "model_sha256": source.path and cache.content_hash(source.path),
        "calibration_sha256": data_hash(recipe.calibration),
        "versions": cache.versions(),
    }
    for artifact, target in zip(artifacts, targets, strict=True):
        assert artifact.path
        write_atomic(target, artifact.path.read_bytes())
        made = {name: getattr(artifact, name) for name in ("model", "variant", "file", "accuracy", "notes")}
        record = msgspec.json.encode({"format": RECORD_FORMAT, **made, **origin}, enc_hook=str)
        write_atomic(target.with_suffix(".json"), msgspec.json.format(record) + b"\n")
    return [replace(artifact, path=target) for artifact, target in zip(artifacts, targets, strict=True)]
