"""The losses and optimisers of the two recipes."""

import math
from collections import defaultdict
from collections.abc import Callable

import keras
from keras import ops

from deploytool.selection.layers import Tensor
from deploytool.selection.training.settings import Settings

SELECTED_WEIGHT = 0.3
PEAK_WEIGHT = 0.2
CLIP = -math.log(1e-8)


def _log_loss(labels: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Keras has dropped the logits' last axis. They may reach past the labels, into padding."""
    labels = ops.cast(labels, "float32")
    _, rows, columns = ops.shape(labels)
    return labels, ops.softplus(logits[:, :rows, :columns] * (1 - 2 * labels))


def weighted_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """The study's: in each image the selection weighs 0.3 and the rest 0.7. A class that is alone weighs 1."""
    labels, losses = _log_loss(labels, logits)
    losses = losses + ops.stop_gradient(ops.minimum(losses, CLIP) - losses)  # clipped, yet still pushed back
    total = weights = 0.0
    for members, weight in (labels, SELECTED_WEIGHT), (1 - labels, 1 - SELECTED_WEIGHT):
        count = ops.sum(members, (1, 2))
        total += weight * ops.sum(losses * members, (1, 2)) / ops.maximum(count, 1)
        weights += weight * ops.minimum(count, 1)
    return total / weights


def even_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """Misses and false alarms weigh the same, which keeps edges sharp; images with small selections weigh more.

    The surest selected cell and the worst false one count again, as they decide whether a rectangle appears.
    The sum counts by its logarithm, or one false pane would outweigh a hundred missed words.
    """
    labels, losses = _log_loss(labels, logits)
    count = ops.sum(labels, (1, 2))
    near = ops.max_pool(labels[..., None], 3, 1, "same")[..., 0]
    found = ops.min(losses + 1e4 * (1 - labels), (1, 2)) * ops.minimum(count, 1)
    alarm = ops.max(losses * (1 - near), (1, 2))
    return ops.log1p(ops.sum(losses, (1, 2)) / ops.sqrt(count + 200) / 20) + PEAK_WEIGHT * (found + alarm)


class CropLosses(keras.metrics.Metric):
    """The latest step's loss for each crop, then zeros if it had fewer than `batch`."""

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor], batch: int) -> None:
        super().__init__(name="crops")
        self.loss, self.latest = loss, self.add_variable((batch,), "zeros")

    def update_state(self, labels: Tensor, logits: Tensor, sample_weight: None = None) -> None:
        losses = self.loss(labels, ops.cast(logits[..., 0], "float32"))
        self.latest.assign(ops.concatenate([losses, ops.zeros(self.latest.shape)])[: self.latest.shape[0]])

    def result(self) -> Tensor:
        return ops.convert_to_tensor(self.latest)


class Orthogonal(keras.optimizers.AdamW):
    """Muon for convolution kernels, which Keras's own Muon leaves to Adam; AdamW for the rest.

    A kernel's momentum is orthogonalised, so that faint directions, such as a pale tint's, move as fast as strong ones.
    """

    def _backend_update_step(self, grads: list[Tensor], variables: list[keras.Variable], rate: Tensor) -> None:
        """Kernels of one shape go together, so that a step has few matrix products."""
        alike = defaultdict(list)
        for gradient, variable in zip(grads, variables, strict=True):
            if len(variable.shape) < 4 or variable.shape[3] == 1:
                self.update_step(gradient, variable, rate)
                continue
            momentum = self._momentums[self._get_variable_index(variable)]
            velocity = self.beta_1 * momentum + gradient
            self.assign(momentum, velocity)
            alike[tuple(variable.shape)].append((variable, gradient + self.beta_1 * velocity))
        for shape, members in alike.items():
            x = ops.reshape(ops.stack([direction for _, direction in members]), (len(members), -1, shape[3]))
            x = ops.reshape(_orthogonal(x) * (rate * 0.3 * max(x.shape[1:]) ** 0.5), (-1, *shape))
            for n, (variable, _) in enumerate(members):
                self.assign_sub(variable, x[n])


def _orthogonal(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps bring all singular values near 1."""
    x = matrices / (ops.sqrt(ops.sum(matrices * matrices, (1, 2), keepdims=True)) + 1e-12)
    for _ in range(5):
        square = ops.matmul(ops.swapaxes(x, 1, 2), x)
        x = 3.4445 * x + ops.matmul(x, 2.0315 * ops.matmul(square, square) - 4.775 * square)
    return x


def compile_for(model: keras.Model, settings: Settings, quantizing: bool) -> None:
    schedules = keras.optimizers.schedules
    if settings.recipe == "study" and not quantizing:
        optimizer = keras.optimizers.Adam(schedules.InverseTimeDecay(settings.rate, 1, 0.005), beta_1=0.9)
    else:
        steps, peak = (settings.quantize_steps, settings.rate / 40) if quantizing else (settings.steps, settings.rate)
        warmup = min(steps // 20 + 1, 300)
        rate = schedules.CosineDecay(peak / 50, max(steps - warmup, 1), 0.005, warmup_target=peak, warmup_steps=warmup)
        decay = min(0.2, 10 / (peak * max(steps, 1)))  # a long run remembers a tenth of itself
        optimizer = Orthogonal(rate, weight_decay=decay, beta_2=0.99, global_clipnorm=1.0)
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    loss = weighted_loss if settings.recipe == "study" else even_loss
    model.compile(optimizer, loss, metrics=[CropLosses(loss, settings.batch)])
    optimizer.build(model.trainable_variables)
