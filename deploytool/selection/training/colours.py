"""Changes of colour in training. A linear one is a square matrix that maps a row of channels, then 1, to the same."""

from collections.abc import Iterable

import keras
import numpy as np
from keras import ops

from deploytool.selection.layers import Tensor

BEND = 0.24  # the most that any of a tone curve's four terms adds to its slope, which must stay positive
NOISE = 20  # variance, in squared levels, below which a direction is not amplified further


def recolourings(features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each crop: swap, grey or dim the channels. No factor is negative, so minima stay minima."""
    count, channels = len(features), features.shape[3]
    order = np.tile(np.arange(3), (count, 1))
    swapped = (random.random(count) < 0.6) & ~_show_marker(features)
    order[swapped] = random.permuted(order[swapped], axis=1)
    grey = random.uniform(0, 0.5, (count, 1, 1)) * (random.random((count, 1, 1)) < 0.5)
    gains = random.uniform(0.8, 1, (count, 1)) * random.uniform(0.92, 1, (count, 3))
    colours = ((1 - grey) * np.eye(3)[order] + grey / 3) * gains[:, None]
    offsets = 255 * (1 - gains) * random.random((count, 1))
    matrices = np.tile(np.eye(channels + 1), (count, 1, 1))
    for at in range(0, channels, 3):
        matrices[:, at : at + 3, at : at + 3], matrices[:, -1, at : at + 3] = colours, offsets
    return matrices


def tone_curves(features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each crop and channel, the bow and the twist of a cubic that rises from black to white.

    With them, no colour of a theme can be learnt by heart.
    """
    shared, own = (random.uniform(-BEND, BEND, (len(features), 2, count)) for count in (1, 3))
    return np.tile(shared + own, features.shape[3] // 3)


def _show_marker(features: np.ndarray) -> np.ndarray:
    """Only its yellow or green tells a marker pen from a selection."""
    pixels = features[:, ::3, ::3]
    return np.asarray(np.count_nonzero((pixels[..., -2] > 230) & (pixels[..., -1] < 170), (1, 2)) > 12)


def whitening(batches: Iterable[np.ndarray]) -> np.ndarray:
    """Centre and decorrelate the channels. Brightness otherwise drowns the faint tints that mark many selections."""
    pixels = np.concatenate([batch[:, ::3, ::3].reshape(-1, batch.shape[3]) for batch in batches])
    variances, axes = np.linalg.eigh(np.cov(pixels.T))
    matrix = np.eye(len(axes) + 1)
    matrix[:-1, :-1] = 255 * axes / np.sqrt(variances + NOISE) @ axes.T
    matrix[-1, :-1] = -pixels.mean(0) @ matrix[:-1, :-1]
    return matrix


class Recolour(keras.layers.Layer):
    """Apply each crop's curves, then its matrix. As a layer it runs with the network, so that a GPU need not wait."""

    def __init__(self, toned: bool) -> None:
        super().__init__()
        self.toned = toned

    def compute_output_spec(self, features: Tensor, curves: Tensor, matrices: Tensor) -> Tensor:
        return keras.KerasTensor(features.shape)

    def call(self, features: Tensor, curves: Tensor, matrices: Tensor) -> Tensor:
        shape = ops.shape(features)
        x = ops.reshape(ops.cast(features, "float32"), (shape[0], -1, shape[3]))
        if self.toned:
            x = x + x * (1 - x / 255) * (curves[:, :1] + curves[:, 1:] * (1 - x / 127.5))
        return ops.reshape(ops.matmul(x, matrices[:, :-1, :-1]) + matrices[:, -1:, :-1], shape)


def absorbed(weights: list[np.ndarray], matrix: np.ndarray) -> list[np.ndarray]:
    """The weights that do without `matrix` what these do after it. The first two are a convolution's."""
    if np.array_equal(matrix, np.eye(len(matrix))):
        return weights
    kernel, bias, *rest = weights
    return [matrix[:-1, :-1] @ kernel, bias + matrix[-1, :-1] / 255 @ kernel.sum((0, 1)), *rest]
