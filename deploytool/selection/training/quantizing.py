"""Preparing for int8. In fine-tuning, the forward pass rounds as the file will, and the weights stay float."""

import math
from collections import Counter
from collections.abc import Iterable

import keras
import numpy as np
from keras import ops
from numpy.lib.stride_tricks import sliding_window_view

from deploytool.selection.layers import Tensor

CONVOLUTIONS = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)


def folded_weights(body: keras.Model) -> list[np.ndarray]:
    """The weights of the same design without its moving-average normalisation."""
    weights: dict[str, list[np.ndarray]] = {}
    for layer in body.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            gamma, beta, mean, variance = layer.get_weights()
            gain, name = gamma / np.sqrt(variance + layer.epsilon), layer.name.removesuffix("_norm")
            kernel, bias = weights[name]
            depthwise = isinstance(body.get_layer(name), keras.layers.DepthwiseConv2D)
            weights[name] = [kernel * (gain[:, None] if depthwise else gain), (bias - mean) * gain + beta]
        else:
            weights[layer.name] = layer.get_weights()
    return [array for arrays in weights.values() for array in arrays]


def _patches(batch: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A sample of what a kernel sees, one patch to a row."""
    padded = np.pad(batch, [(0, 0), (0, shape[0] - 1), (0, shape[1] - 1), (0, 0)])
    apart = max(batch.shape[1:3]) // 40 + 1
    return sliding_window_view(padded, shape, (1, 2, 3))[:, ::apart, ::apart].reshape(-1, math.prod(shape))


def on_grid(weights: list[np.ndarray], batches: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Move the first kernel onto the values that 8 bits can hold. Weights not yet rounded make up for each error.

    This kernel finds faint tints as small differences between large weights, which plain rounding spoils.
    """
    kernel, bias, *rest = weights
    patches = np.concatenate([_patches(batch, kernel.shape[:3]) for batch in batches]) / 255
    inverse = np.linalg.inv(np.cov(patches.T) + np.eye(patches.shape[1]) / 255**2)
    filters = kernel.reshape(-1, kernel.shape[3]).T.astype(float)
    for row in filters:
        step, left = max(abs(row).max(), 1e-9) / 127, inverse
        for n in np.argsort(-abs(row)):  # the largest sets the step, so it goes first, and stays
            error = row[n] - np.clip(round(row[n] / step), -127, 127) * step
            row -= error * left[n] / left[n, n]
            left = left - np.outer(left[n], left[n]) / left[n, n]
    moved = filters.T.reshape(kernel.shape).astype(kernel.dtype)
    return [moved, bias + patches.mean(0) @ (kernel - moved).reshape(-1, len(bias)), *rest]


def _rounded(x: Tensor, step: Tensor) -> Tensor:
    return x + ops.stop_gradient(ops.round(x / step) * step - x)


class _RoundedConvolution(keras.layers.Layer):
    def __init__(self, inner: keras.Layer) -> None:
        super().__init__()
        self.inner = inner

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.inner.compute_output_shape(shape))

    def call(self, x: Tensor) -> Tensor:
        inner, kernel = self.inner, ops.convert_to_tensor(self.inner.kernel)
        depthwise = isinstance(inner, keras.layers.DepthwiseConv2D)
        largest = ops.max(ops.abs(kernel), (0, 1) if depthwise else (0, 1, 2), keepdims=True)
        kernel = _rounded(kernel, ops.maximum(largest, 1e-9) / 127)
        if depthwise:
            return ops.depthwise_conv(x, kernel, inner.strides, "same", dilation_rate=inner.dilation_rate) + inner.bias
        return inner.convolution_op(x, kernel) + inner.bias


def with_rounding(body: keras.Model, batches: Iterable[np.ndarray]) -> keras.Model:
    """A model that shares the body's weights. Each stored tensor gets 255 steps over its range on `batches`."""
    users = Counter(id(x) for layer in body.layers for x in keras.tree.flatten(layer.input))
    fused = {id(x.input) for x in body.layers if isinstance(x, keras.layers.ReLU) and users[id(x.input)] == 1}
    computing = (*CONVOLUTIONS, keras.layers.Add, keras.layers.ReLU, keras.layers.LeakyReLU)
    stored = [layer for layer in body.layers if isinstance(layer, computing) and id(layer.output) not in fused]
    probe = keras.Model(
        body.input, ops.stack([[ops.min(x.output), ops.max(x.output)][n] for x in stored for n in (0, 1)])
    )
    seen = np.array([probe.predict_on_batch(batch.astype(np.float32)) for batch in batches]).reshape(-1, len(stored), 2)
    spans = np.maximum(seen[..., 1].max(0), 1e-6) - np.minimum(seen[..., 0].min(0), 0)
    steps = {layer.name: float(span) / 255 for layer, span in zip(stored, spans, strict=True)}

    def call(layer: keras.Layer, *inputs: Tensor, **options: object) -> Tensor:
        y = _RoundedConvolution(layer)(*inputs) if isinstance(layer, CONVOLUTIONS) else layer(*inputs, **options)
        return _rounded(y, steps[layer.name]) if layer.name in steps else y

    return keras.models.clone_model(body, clone_function=lambda layer: layer, call_function=call)
