"""Build the Keras model that a design describes."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce

import keras
import numpy as np

from deploytool.errors import InputError
from deploytool.selection import description as d
from deploytool.selection import layers
from deploytool.selection.designs import find_design
from deploytool.selection.layers import Tensor

ACTIVATIONS: dict[str, Callable[..., keras.Layer]] = {
    "leaky": lambda name: keras.layers.LeakyReLU(0.3, name=name),
    "relu": keras.layers.ReLU,
    "relu6": lambda name: keras.layers.ReLU(6.0, name=name),
    "crelu": layers.CReLU,
}


class _Builder:
    """Applies steps to a tensor, and tracks how many pixels one position stands for."""

    def __init__(self, design: d.Design, seed: int) -> None:
        self.design = design
        self.scale = d.parse_reduction(design.reduction)[1]
        self.seeds = np.random.default_rng(seed)
        self.counts: Counter[str] = Counter()

    def name(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"{kind}{self.counts[kind]}"

    def activate(self, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.design.activation](name=self.name("act"))(x)

    def initializer(self, linear: bool = True) -> keras.Initializer:
        """He's before an activation. Linear convolutions, most of which end a residual branch, start smaller."""
        return keras.initializers.VarianceScaling(0.3 if linear else 2.0, seed=int(self.seeds.integers(2**31)))

    def conv(self, x: Tensor, step: d.Conv) -> Tensor:
        shared = {"strides": step.stride, "padding": "same", "dilation_rate": step.dilation, "name": self.name("conv")}
        if step.filters is None:
            start = keras.initializers.RandomNormal(0, np.prod(step.kernel) ** -0.5, int(self.seeds.integers(2**31)))
            x = keras.layers.DepthwiseConv2D(step.kernel, depthwise_initializer=start, **shared)(x)
        else:
            kind = layers.GroupedConv2D if step.groups > 1 else keras.layers.Conv2D
            start = self.initializer(step.linear)
            x = kind(step.filters, step.kernel, groups=step.groups, kernel_initializer=start, **shared)(x)
        self.scale *= step.stride
        if self.design.norm == "moving":
            x = keras.layers.BatchNormalization(momentum=0.95, name=f"{shared['name']}_norm")(x)
        elif self.design.norm == "batch":
            x = layers.BatchStatisticsNorm(name=f"{shared['name']}_norm")(x)
        return x if step.linear else self.activate(x)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return keras.layers.Add(name=self.name("add"))([x, y])

    def run(self, x: Tensor, steps: Sequence[d.Step]) -> Tensor:
        for step in steps:
            x = self.step(x, step)
        return x

    def step(self, x: Tensor, step: d.Step) -> Tensor:
        match step:
            case d.Conv():
                return self.conv(x, step)
            case d.Pool():
                self.scale *= 2
                return keras.layers.MaxPooling2D(name=self.name("pool"))(x)
            case d.Resample():
                self.scale = self.scale * 4 // 3
                return layers.ThirdsToQuarters(name=self.name("resample"))(x)
            case d.Shuffle():
                return layers.ChannelShuffle(step.groups, name=self.name("shuffle"))(x)
            case d.GlobalContext():
                mean = keras.layers.GlobalAveragePooling2D(keepdims=True, name=self.name("mean"))(x)
                return self.add(x, self.conv(mean, d.Conv(x.shape[3], (1, 1))))
            case d.Peaks():
                project = d.Conv(x.shape[3], (1, 1), linear=True)
                parts = [self.conv(layers.Peak(over, name=self.name("peak"))(x), project) for over in step.over]
                return self.activate(reduce(self.add, [*parts, x]))
            case d.Residual():
                x = self.add(x, self.run(x, step.steps))
                return self.activate(x) if getattr(step.steps[-1], "linear", False) else x
            case d.Dense():
                for inner in step.steps:
                    x = keras.layers.Concatenate(name=self.name("concat"))([x, self.step(x, inner)])
                return x
            case d.Fractal(conv, depth):
                short = self.conv(x, conv)
                if depth == 1:
                    return short
                long = self.run(x, [d.Fractal(conv, depth - 1)] * 2)
                return keras.layers.Average(name=self.name("join"))([short, long])
            case d.Level():
                coarse = self.conv(self.run(x, step.steps), d.Conv(4 * x.shape[3], (1, 1), linear=True))
                self.scale //= 2
                return self.activate(self.add(x, layers.Unfold(name=self.name("unfold"))(coarse)))


def _logits(features: Tensor, design: d.Design, seed: int) -> Tensor:
    builder = _Builder(design, seed)
    x = keras.layers.Rescaling(1 / 255, name="scale")(features)
    x = layers.Align(design.alignment // builder.scale, name="align")(x)
    try:
        x = builder.run(x, design.steps)
    except (ValueError, IndexError) as error:
        raise InputError(f"The design's steps do not fit together: {error}") from error
    if builder.scale != d.CELL:
        raise InputError(f"The design ends at 1/{builder.scale} scale. Add or remove strides to end at 1/{d.CELL}.")
    rare = keras.initializers.Constant(-2.0)
    return keras.layers.Conv2D(1, 1, kernel_initializer=builder.initializer(), bias_initializer=rare, name="logit")(x)


def body(design: d.Design, seed: int = 0) -> keras.Model:
    """From reduced pixels to logits: the part that has weights, and all that training runs."""
    features = keras.Input((None, None, 3 * len(d.parse_reduction(design.reduction)[0])))
    return keras.Model(features, _logits(features, design, seed), name="body")


def network(design: d.Design, weights: Sequence[np.ndarray] | None = None) -> keras.Model:
    """From an 8-bit screenshot of any size to a probability per cell. It takes the weights of `body`."""
    screen = keras.Input((None, None, 3), dtype="uint8", name="screenshot")
    multiple = design.alignment // d.parse_reduction(design.reduction)[1]
    logits = _logits(layers.Reduce(design.reduction, design.by_rows, multiple, name="reduce")(screen), design, 0)
    mask = keras.layers.Activation("sigmoid", name="mask")(layers.Trim(name="trim")(logits, screen))
    model = keras.Model(screen, mask, name="selection")
    if weights is not None:
        model.set_weights(weights)
    return model


def builtin(design: str, weights: str | None) -> keras.Model:
    """The factory behind the built-in model names."""
    return network(find_design(design).folded, None if weights is None else list(np.load(weights).values()))
