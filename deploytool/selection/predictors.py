"""Anything that gives a probability per cell: a .tflite file, a Keras model, a built-in name or the colour rule."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from deploytool.errors import InputError
from deploytool.selection.builtin import DEFAULT_MODEL, SHIPPED_MODEL, builtin_source
from deploytool.selection.dataset import coverage
from deploytool.selection.description import CELL
from deploytool.selection.inference import TfliteNetwork

COLOUR_RULE = "colour-rule"
Predictor = Callable[[np.ndarray], np.ndarray]


def colour_rule(screenshot: np.ndarray) -> np.ndarray:
    """The baseline: the share of a cell's pixels that are blue."""
    red, green, blue = (screenshot[..., channel].astype(np.int16) for channel in range(3))
    return coverage((blue - red > 25) & (blue >= green) & (green >= red), CELL) / CELL**2


def load_predictor(name: str) -> Predictor:
    if name == COLOUR_RULE:
        return colour_rule
    path = SHIPPED_MODEL if name == DEFAULT_MODEL else Path(name).expanduser()
    if path.suffix.lower() == ".tflite":
        return TfliteNetwork(path)
    source = builtin_source(name, None)
    if source is None and not (path.is_file() and path.suffix == ".keras"):
        raise InputError(f"{name} is no .keras or .tflite file, nor a built-in name such as {DEFAULT_MODEL}.")
    if source and source.notes:
        raise InputError(f"{name} ships untrained. Train it with `deploytool selection train --design {name}`.")
    import keras

    from deploytool.selection.network import builtin

    try:
        model = builtin(**source.arguments) if source else keras.saving.load_model(path, compile=False)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"Cannot load {name}: {str(error)[:300]}") from error

    def predict(screenshot: np.ndarray) -> np.ndarray:
        try:
            mask = keras.ops.convert_to_numpy(model(screenshot[None], training=False))
            return np.asarray(mask).reshape([-(-side // CELL) for side in screenshot.shape[:2]])
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} does not turn a screenshot of any size into one value per cell.") from error

    return predict
