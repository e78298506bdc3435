"""Changes of colour in training. A linear one is a square matrix that maps a row of channels, then 1, to the same."""

from collections.abc import Iterable

import keras
import numpy as np
from keras import ops
from PIL import Image

from deploytool.selection.layers import Tensor

KNOTS = 4  # straight pieces in a tone curve
NOISE = 20  # variance, in squared levels, below which a direction is not amplified further


def recolouring(features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Swap, grey or dim the channels. No factor is negative, so minima stay minima."""
    order = random.permutation(3) if random.random() < 0.6 and not _shows_marker(features) else range(3)
    grey, gains = random.uniform(0, 0.5) * (random.random() < 0.5), random.uniform(0.8, 1) * random.uniform(0.92, 1, 3)
    colours, offsets = ((1 - grey) * np.eye(3)[order] + grey / 3) * gains, 255 * (1 - gains) * random.random()
    matrix = np.eye(features.shape[2] + 1)
    for at in range(0, features.shape[2], 3):
        matrix[at : at + 3, at : at + 3], matrix[-1, at : at + 3] = colours, offsets
    return matrix


def toned(features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Bend each channel by a rising curve from black to white, so that no colour of a theme can be learnt by heart."""
    slopes = np.exp(random.uniform(-0.3, 0.3, (1, KNOTS)) + random.uniform(-0.3, 0.3, (3, KNOTS)))
    heights = np.pad(np.cumsum(slopes, 1), [(0, 0), (1, 0)])
    curves = [np.interp(range(256), np.linspace(0, 255, KNOTS + 1), 255 * row / row[-1]) for row in heights]
    image = Image.fromarray(features.reshape(len(features), -1, 3))
    return np.asarray(image.point(np.concatenate(curves).round().astype(int).tolist())).reshape(features.shape)


def _shows_marker(features: np.ndarray) -> bool:
    """Only its yellow or green tells a marker pen from a selection."""
    pixels = features[::3, ::3]
    return int(np.count_nonzero((pixels[..., -2] > 230) & (pixels[..., -1] < 170))) > 12


def whitening(batches: Iterable[np.ndarray]) -> np.ndarray:
    """Centre and decorrelate the channels. Brightness otherwise drowns the faint tints that mark many selections."""
    pixels = np.concatenate([batch[:, ::3, ::3].reshape(-1, batch.shape[3]) for batch in batches])
    variances, axes = np.linalg.eigh(np.cov(pixels.T))
    matrix = np.eye(len(axes) + 1)
    matrix[:-1, :-1] = 255 * axes / np.sqrt(variances + NOISE) @ axes.T
    matrix[-1, :-1] = -pixels.mean(0) @ matrix[:-1, :-1]
    return matrix


class Recolour(keras.layers.Layer):
    """Apply each crop's matrix. As a layer it runs with the network, so that a GPU does not wait for the processor."""

    def compute_output_spec(self, features: Tensor, matrices: Tensor) -> Tensor:
        return keras.KerasTensor(features.shape)

    def call(self, features: Tensor, matrices: Tensor) -> Tensor:
        shape = ops.shape(features)
        pixels = ops.reshape(ops.cast(features, "float32"), (shape[0], -1, shape[3]))
        return ops.reshape(ops.matmul(pixels, matrices[:, :-1, :-1]) + matrices[:, -1:, :-1], shape)


def absorbed(weights: list[np.ndarray], matrix: np.ndarray) -> list[np.ndarray]:
    """The weights that do without `matrix` what these do after it. The first two are a convolution's."""
    if np.array_equal(matrix, np.eye(len(matrix))):
        return weights
    kernel, bias, *rest = weights
    return [matrix[:-1, :-1] @ kernel, bias + matrix[-1, :-1] / 255 @ kernel.sum((0, 1)), *rest]
