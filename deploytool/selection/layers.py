"""The Keras layers that the selection networks add. They run on any Keras backend."""

from typing import Any

import keras
from keras import ops

from deploytool.selection.description import CELL, parse_reduction

register = keras.saving.register_keras_serializable("deploytool")
Tensor = Any
Shape = tuple[int | None, ...]


def _pad(x: Tensor, multiple: int) -> Tensor:
    _, height, width, _ = ops.shape(x)
    below, right = -height % multiple, -width % multiple
    if isinstance(below, int) and isinstance(right, int) and below == right == 0:
        return x
    return ops.pad(x, [[0, 0], [0, below], [0, right], [0, 0]])


class _Spatial(keras.layers.Layer):
    """A layer whose output has a size of its own, and the channels of its input."""

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (shape[0], None, None, shape[3])


@register
class Reduce(keras.layers.Layer):
    """Minimum, maximum or mean of each square of pixels, side by side as channels."""

    def __init__(self, reduction: str, by_rows: bool = False, multiple: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kinds, self.side = parse_reduction(reduction)
        self.by_rows, self.multiple = by_rows, multiple

    def compute_output_spec(self, x: Tensor) -> Tensor:
        return keras.KerasTensor((x.shape[0], None, None, 3 * len(self.kinds)))

    def call(self, screen: Tensor) -> Tensor:
        x = _pad(ops.cast(screen, "float32"), self.side)
        if self.side == 1:
            return x
        return self._by_rows(x) if self.by_rows else ops.concatenate([self._pool(x, k) for k in self.kinds], axis=-1)

    def _pool(self, x: Tensor, kind: str) -> Tensor:
        if kind == "min":
            return ops.max_pool(x * -1.0, self.side) * -1.0  # NEG has no 8-bit kernel
        return (ops.max_pool if kind == "max" else ops.average_pool)(x, self.side)

    def _by_rows(self, x: Tensor) -> Tensor:
        """Pooling three channels leaves the vector unit idle; whole rows, then transposed columns, fill it."""
        batch, height, width, _ = ops.shape(x)
        rows, columns, channels = height // self.side, width // self.side, 3 * len(self.kinds)
        x = ops.reshape(x, (batch, rows, self.side, width * 3))
        parts = []
        for kind in self.kinds:
            reduce = {"min": ops.min, "max": ops.max, "av": ops.mean}[kind]
            part = ops.transpose(reduce(x, axis=2), (0, 2, 1))
            parts.append(reduce(ops.reshape(part, (batch, columns, self.side, 3 * rows)), axis=2))
        x = ops.reshape(ops.concatenate(parts, axis=-1), (batch, columns * channels, rows))
        below, right = -rows % self.multiple, -columns % self.multiple
        x = ops.pad(x, [[0, 0], [0, right * channels], [0, below]])  # what Align would add, in far fewer copies
        return ops.reshape(ops.transpose(x, (0, 2, 1)), (batch, rows + below, columns + right, channels))


@register
class Align(_Spatial):
    """Pad below and to the right, so that every later stride meets an even size."""

    def __init__(self, multiple: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple

    def call(self, x: Tensor) -> Tensor:
        return _pad(x, self.multiple)


@register
class Trim(keras.layers.Layer):
    """Drop the cells that only padding covers."""

    def compute_output_spec(self, cells: Tensor, screen: Tensor) -> Tensor:
        return keras.KerasTensor(cells.shape)

    def call(self, cells: Tensor, screen: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(screen)
        return cells[:, : -(-height // CELL), : -(-width // CELL)]


@register
class ThirdsToQuarters(_Spatial):
    def call(self, x: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(x)
        return ops.image.resize(x, (height * 3 // 4, width * 3 // 4))


@register
class Unfold(keras.layers.Layer):
    """Turn four groups of channels into 2 x 2 positions. Unlike a resize, its op holds no output size."""

    def compute_output_shape(self, shape: tuple[int, ...]) -> Shape:
        return (shape[0], None, None, shape[3] // 4)

    def call(self, x: Tensor) -> Tensor:
        return ops.depth_to_space(x, 2)


@register
class Peak(keras.layers.Layer):
    def __init__(self, over: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axes = {"row": [2], "column": [1], "screen": [1, 2]}[over]

    def call(self, x: Tensor) -> Tensor:
        return ops.max(x, self.axes, keepdims=True)


@register
class ChannelShuffle(_Spatial):
    def __init__(self, groups: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.groups = groups

    def call(self, x: Tensor) -> Tensor:
        grouped = ops.reshape(x, (-1, self.groups, x.shape[3] // self.groups))
        return ops.reshape(ops.transpose(grouped, (0, 2, 1)), ops.shape(x))


@register
class GroupedConv2D(keras.layers.Conv2D):
    """Keras compiles its own grouped convolution with XLA, which the converter cannot read."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        pairs = zip(ops.split(inputs, self.groups, -1), ops.split(kernel, self.groups, -1), strict=True)
        return ops.concatenate([keras.layers.Conv2D.convolution_op(self, x, k) for x, k in pairs], axis=-1)


@register
class CReLU(keras.layers.Layer):
    def call(self, x: Tensor) -> Tensor:
        return ops.relu(ops.concatenate([x, x * -1.0], axis=-1))


@register
class BatchStatisticsNorm(keras.layers.Layer):
    """Batch normalisation that keeps no averages: inference uses the statistics of its own batch."""

    def build(self, shape: Shape) -> None:
        self.gamma = self.add_weight(shape[3:], "ones", name="gamma")
        self.beta = self.add_weight(shape[3:], "zeros", name="beta")

    def call(self, x: Tensor) -> Tensor:
        centred = x - ops.mean(x, (0, 1, 2), keepdims=True)
        variance = ops.mean(centred * centred, (0, 1, 2), keepdims=True)
        return centred * (ops.rsqrt(variance + 1e-3) * self.gamma) + self.beta
