"""Compare a variant's outputs with Keras's, a sample at a time."""

from collections.abc import Sequence

import numpy as np

from deploytool.results.format import Accuracy

MAX_FLOAT_ERROR = 1e-3
MIN_CORRELATION = 0.5
_NOISE = 1e-5  # relative variation that float32 arithmetic alone can cause
_VISIBLE = 1e-2  # and that 256 steps cannot miss


class Agreement:
    """For one output. In each pair of figures, Keras's comes first."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.count = 0
        self.first = np.zeros((2, 0))
        self.origin = np.zeros((2, 1))  # sums are taken about it, or a nearly constant output would cancel out
        self.sums, self.products = np.zeros(2), np.zeros((2, 2))
        self.change = np.zeros(2)  # the furthest that any value moves from the first sample's
        self.squared_error = self.power = self.max_error = 0.0
        self.broken: str | None = None

    def add(self, expected: np.ndarray, actual: np.ndarray) -> None:
        if expected.shape != actual.shape:
            self.broken = f"has the shape {actual.shape} where Keras's has {expected.shape}"
            return
        pair = np.array([expected.ravel(), actual.ravel()], np.float64)
        pair[:, ~np.isfinite(pair[0])] = 0
        if not np.isfinite(pair[1]).all():
            self.broken = "holds NaN or infinity where Keras's does not"
        elif pair.size:
            if not self.count:
                self.first, self.origin = pair, pair[:, :1]
            self.count += pair.shape[1]
            difference, centred = pair[1] - pair[0], pair - self.origin
            self.squared_error += difference @ difference
            self.power += pair[0] @ pair[0]
            self.max_error = max(self.max_error, np.abs(difference).max())
            self.sums += centred.sum(axis=1)
            self.products += centred @ centred.T
            moved = np.abs(pair - self.first).max(axis=1) if pair.shape == self.first.shape else np.inf
            self.change = np.maximum(self.change, moved)

    @property
    def error(self) -> float:
        """Absolute, for an output that is all zeros in Keras."""
        return float(np.sqrt(self.squared_error / (self.power or self.count or 1)))

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.power / (self.count or 1)))

    @property
    def correlation(self) -> float | None:
        """None where Keras's output is constant."""
        covariance = (self.products - np.outer(self.sums, self.sums) / (self.count or 1)) / (self.count or 1)
        if covariance[0, 0] <= (_NOISE * self.rms) ** 2:
            return None
        spread = np.sqrt(covariance[0, 0] * max(covariance[1, 1], 0))
        return float(np.clip(covariance[0, 1] / spread, -1, 1)) if spread else 0.0

    def fault(self, exact: bool) -> str | None:
        """What makes this output unfit to deliver."""
        if self.broken:
            return self.broken
        if exact:
            return f"differs from Keras's by {self.error:.2%}" if self.error > MAX_FLOAT_ERROR else None
        correlation = self.correlation
        ignores_input = self.change[1] == 0 and self.change[0] > _VISIBLE * self.rms
        if ignores_input or correlation == 0:
            return "is constant where Keras's is not"
        if correlation is not None and correlation < MIN_CORRELATION:
            return f"correlates with Keras's at only {correlation:.2f}"
        return None


def summarise(outputs: Sequence[Agreement], samples: int, held_out: bool) -> Accuracy:
    correlations = [value for output in outputs if (value := output.correlation) is not None]
    return Accuracy(
        error=max(output.error for output in outputs),
        max_abs_error=float(max(output.max_error for output in outputs)),
        correlation=min(correlations, default=None),
        samples=samples,
        held_out=held_out,
    )
