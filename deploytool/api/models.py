"""What MODEL can be: a file or folder, a built-in name, or a Keras model."""

import os
from pathlib import Path
from typing import Any

from deploytool.conversion import cache
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.recipe import Source
from deploytool.errors import InputError
from deploytool.selection.builtin import DEFAULT_MODEL, builtin_source

Model = Any  # a path, a built-in name, a keras.Model, or None for the default model


def resolve_source(model: Model, input_shape: str | None = None) -> Source:
    """A built-in name wins over a file of that name, which `./selection` reaches."""
    model = DEFAULT_MODEL if model is None else model
    if isinstance(model, str) and (builtin := builtin_source(model, input_shape)):
        return builtin
    if not isinstance(model, str | os.PathLike):
        return _from_object(model, input_shape)
    path = Path(model).expanduser()
    if not path.exists():
        raise InputError(
            f"The model {path} does not exist. Give a .keras, .h5 or .tflite file, a SavedModel folder, "
            f"or a built-in name such as {DEFAULT_MODEL}."
        )
    model_kind(path)
    name = path.resolve().name.removesuffix(".keras") if path.is_dir() else path.stem
    return Source(name, path, input_shape=input_shape)


def _from_object(model: Model, input_shape: str | None) -> Source:
    """Trace it here, where its custom layers are defined. The converter still runs in a child process."""
    if not (hasattr(model, "fit") and hasattr(model, "layers")):
        raise InputError(f"A model is a path, a built-in name or a Keras model, not {type(model).__name__}.")
    import keras

    with cache.draft() as folder:
        if keras.backend.backend() == "tensorflow" or not isinstance(model, keras.Model):
            from deploytool.conversion.tracing.traced import from_keras

            from_keras(model, input_shape).frozen.save(folder)
        else:
            model.save(folder / "model.keras")
        kept = cache.keep("object", folder)
    saved = kept / "model.keras"
    return Source(model.name, saved if saved.exists() else kept, input_shape=input_shape)
