"""The steps of training, with a checkpoint after each round."""

import io
import math
import time
from collections import defaultdict
from pathlib import Path

import keras
import msgspec
import numpy as np

from deploytool.errors import InputError
from deploytool.outputs import write_atomic
from deploytool.progress import say
from deploytool.selection import scores
from deploytool.selection.description import Conv
from deploytool.selection.network import body, network
from deploytool.selection.training import colours
from deploytool.selection.training.batches import Crops, Losses, whole_screens
from deploytool.selection.training.objective import compile_for
from deploytool.selection.training.quantizing import folded_weights, on_grid, with_rounding
from deploytool.selection.training.settings import MODEL, RECORD, WEIGHTS, Round, Training
from deploytool.selection.training.store import Store, source

BEFORE_ROUNDING, WHITENING = "checkpoint-float.npz", "checkpoint-whitening.npz"
ROUNDS = 10
SHORTEST_ROUND = 250
WATCHED = 200  # validation screens that are scored after each round
SAMPLES = 64  # crops from which the spread of colours and the ranges for rounding are taken
SHIFT_COST = 0.02  # F that a shift of one logit must gain: on a few documents, smaller gains are chance

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    # Its fusion of convolution, sum and LeakyReLU computes other values than Keras and TFLite do.
    tf.config.optimizer.set_experimental_options({"remapping": False})


def _tallies(model: keras.Model, store: Store, most: int | None = None) -> dict[str, np.ndarray]:
    """By program, on at `most` so many screens."""
    tallies: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, scores.BINS), int))
    apart = len(store) // most + 1 if most and len(store) > most else 1
    for indices, features, truths in whole_screens(store, range(0, len(store), apart)):
        answers = model.predict_on_batch(features.astype(np.float32))
        for index, logits, labels in zip(indices, answers, truths, strict=False):
            tallies[source(store.screens[index])] += scores.tally(logits[: len(labels), : labels.shape[1], 0], labels)
    return tallies


def _pooled(tallies: dict[str, np.ndarray]) -> scores.Scores:
    return scores.score(sum(tallies.values(), np.zeros((2, scores.BINS), int)))


def _save_arrays(path: Path, arrays: list[np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, *arrays)
    write_atomic(path, buffer.getvalue())


def _load_arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as file:
        return list(file.values())


def _fit(trainer: keras.Model, crops: Crops, deadline: float) -> tuple[np.ndarray, float]:
    """Each step's losses, and their mean, up to the deadline. Keras's `fit` wants batches of one size."""
    losses, count = [], 0
    for inputs, labels in crops:
        losses.append(np.reshape(trainer.train_on_batch(inputs, labels, return_dict=True)["crops"], -1))
        count += len(labels)
        if time.monotonic() > deadline:
            break
    return np.stack(losses), float(np.sum(losses) / count)


class Loop:
    def __init__(self, record: Training, folder: Path, stores: dict[str, Store]) -> None:
        self.record, self.settings, self.folder, self.stores = record, record.settings, folder, stores
        self.model = body(self.settings.design.folded)  # as it is scored and stored
        self.unchanged = np.eye(self.model.input.shape[3] + 1)

    @property
    def step(self) -> int:
        return self.record.curve[-1].step if self.record.curve else 0

    def run(self) -> None:
        settings = self.settings
        before_rounding = self.folder / BEFORE_ROUNDING
        if self.step <= settings.steps:
            whitening = self._whitening() if self._whitens() else self.unchanged
            self._phase(self._learner(whitening), range(settings.steps), whitening, rounding=False)
            weights = self.model.get_weights()
            _save_arrays(before_rounding, on_grid(weights, self._samples()) if self._whitens() else weights)
        self.model.set_weights(_load_arrays(before_rounding))
        if settings.quantize_steps:
            steps = range(settings.steps, settings.steps + settings.quantize_steps)
            self._phase(with_rounding(self.model, self._samples()), steps, self.unchanged, rounding=True)
        self._finish()

    def _whitens(self) -> bool:
        first = next(iter(self.settings.design.steps), None)
        return self.settings.recipe == "tuned" and isinstance(first, Conv) and bool(first.filters) and first.groups == 1

    def _whitening(self) -> np.ndarray:
        """Kept with the checkpoints, whose weights depend on it: the data set may change before a run resumes."""
        path = self.folder / WHITENING
        if not (self.step and path.exists()):
            _save_arrays(path, [colours.whitening(self._samples())])
        return _load_arrays(path)[0]

    def _learner(self, whitening: np.ndarray) -> keras.Model:
        """The network as it is trained: on whitened colours, with its normalisation, perhaps in 16 bits."""
        settings, policy = self.settings, keras.config.dtype_policy()
        keras.config.set_dtype_policy("mixed_bfloat16" if settings.bfloat16 else "float32")
        try:
            learner = body(settings.design.folded if settings.init else settings.design, settings.seed)
        finally:
            keras.config.set_dtype_policy(policy)
        if settings.init:
            try:
                learner.set_weights(colours.absorbed(_load_arrays(Path(settings.init)), np.linalg.inv(whitening)))
            except (ValueError, TypeError) as error:
                raise InputError(f"{settings.init} is not the {WEIGHTS} of this design. Name its own.") from error
        return learner

    def _crops(self, steps: range, whitening: np.ndarray, past: Losses | None = None) -> Crops:
        return Crops([self.stores["train"], self.stores["drawn"]], self.settings, steps, whitening, past)

    def _samples(self) -> list[np.ndarray]:
        steps = range(-(-SAMPLES // self.settings.batch))
        crops = self._crops(steps, self.unchanged)
        return [crops[step][0][0] for step in steps]

    def _phase(self, learner: keras.Model, steps: range, whitening: np.ndarray, rounding: bool) -> None:
        """A `rounding` learner shares the weights of `self.model`, and has no time limit."""

        def adopt() -> None:
            if not rounding:
                self.model.set_weights(colours.absorbed(folded_weights(learner), whitening))

        features = keras.Input(learner.input.shape[1:], dtype="uint8")
        inputs = features, keras.Input((2, features.shape[3])), keras.Input(self.unchanged.shape)
        trainer = keras.Model(inputs, learner(colours.Recolour(bool(self.settings.toned))(*inputs)))
        compile_for(trainer, self.settings, quantizing=rounding)
        state = [*trainer.variables, *trainer.optimizer.variables]
        length = max(-(-len(steps) // ROUNDS), SHORTEST_ROUND)
        losses: list[np.ndarray] = []  # the last round's, if they are replayed
        if self.step > steps.start:
            saved = _load_arrays(self._checkpoint())
            for variable, value in zip(state, saved[: len(state)], strict=True):
                variable.assign(value)
            losses = saved[len(state) :]
        adopt()
        for start in range(self.step, steps.stop, length):
            began, stop, previous = time.monotonic(), min(start + length, steps.stop), self._checkpoint()
            crops = self._crops(range(start, stop), whitening, Losses(start - length, *losses) if losses else None)
            trainer.optimizer.iterations.assign(start - steps.start)
            by_step, loss = _fit(trainer, crops, began + (math.inf if rounding else self._seconds_to(stop)))
            if not math.isfinite(loss):
                raise InputError(f"Training diverged before step {stop}. Lower --rate.")
            seconds = time.monotonic() - began
            adopt()
            f = _pooled(_tallies(self.model, self.stores["validation"], WATCHED)).best_f
            self.record.curve.append(Round(stop, len(by_step), loss, f, seconds))
            losses = [by_step, crops.remembered(by_step)] if self.settings.replay else []
            _save_arrays(self._checkpoint(), [variable.numpy() for variable in state] + losses)
            self._save_record()
            previous.unlink(missing_ok=True)
            best = "" if f is None else f", best validation F {f:.4f}"
            say(f"Step {stop} of {steps.stop}: loss {loss:.4f}{best}, {len(by_step) / seconds:.1f} steps/s")

    def _seconds_to(self, step: int) -> float:
        allowed = 60 * (self.settings.minutes or math.inf) * step / self.settings.steps
        return allowed - sum(one.seconds for one in self.record.curve)

    def _checkpoint(self) -> Path:
        return self.folder / f"checkpoint-{self.step}.npz"

    def _save_record(self) -> None:
        write_atomic(self.folder / RECORD, msgspec.json.format(msgspec.json.encode(self.record)))

    def _finish(self) -> None:
        """Move the best threshold, for the mean over programs, to 0.5; then score the held-out documents."""
        record, model = self.record, self.model
        curves = [scores.f_by_threshold(t) for t in _tallies(model, self.stores["validation"]).values() if t[1].any()]
        if curves:
            merit = np.mean(curves, 0) - SHIFT_COST * abs(scores.LOGITS)
            record.bias_shift = -float(scores.LOGITS[merit.argmax()])
            bias = model.get_layer("logit").bias
            bias.assign(bias + record.bias_shift)
        tallies = _tallies(model, self.stores["test"])
        record.test = _pooled(tallies) if tallies else None
        record.test_by_program = {program: scores.score(tally) for program, tally in tallies.items()}
        record.weights, record.finished = model.count_params(), True
        _save_arrays(self.folder / WEIGHTS, model.get_weights())
        network(self.settings.design.folded, model.get_weights()).save(self.folder / MODEL)
        self._save_record()
        for name in self._checkpoint().name, BEFORE_ROUNDING, WHITENING:
            (self.folder / name).unlink(missing_ok=True)
