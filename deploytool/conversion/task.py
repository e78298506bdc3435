"""Task accuracy: a variant's outputs scored against labels."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deploytool.conversion.answers import read_answers
from deploytool.conversion.child import first_line
from deploytool.conversion.images import SUFFIXES, image_files
from deploytool.conversion.recipe import Metric, Recipe
from deploytool.conversion.samples import stored_arrays
from deploytool.conversion.user_code import import_named
from deploytool.errors import InputError
from deploytool.outputs import read_text


class Task:
    def __init__(self, recipe: Recipe) -> None:
        assert recipe.calibration
        self.source = recipe.labels
        self.labels = _read_labels(recipe.labels, recipe.calibration) if recipe.labels else None
        self.metric: Metric = _resolve(recipe.metric) if recipe.metric else top_1
        self.name = getattr(self.metric, "__name__", type(self.metric).__name__) if recipe.metric else "top-1"

    def check(self, count: int) -> None:
        if self.labels is not None and len(self.labels) != count:
            raise InputError(f"{self.source} has {len(self.labels)} labels for {count} samples. Give one for each.")

    def score(self, answers: Path, names: Sequence[str], indices: Sequence[int]) -> float:
        """The metric gets one array with a row for each sample, or a dict of them for a model with several outputs."""
        columns = zip(*read_answers(answers, len(names)), strict=True)
        outputs = [np.concatenate([np.atleast_1d(row) for row in column]) for column in columns]
        labels = None if self.labels is None else self.labels[list(indices)]
        try:
            value = float(
                np.mean(self.metric(labels, outputs[0] if len(names) == 1 else dict(zip(names, outputs, strict=True))))
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The metric {self.name} failed: {first_line(error)}. It takes (labels, outputs)."
            ) from error
        if not math.isfinite(value):
            raise InputError(f"The metric {self.name} returned {value}. It must return a finite number.")
        return value


def top_1(labels: np.ndarray, outputs: Any) -> float:
    """Labels are class numbers or one-hot rows. A single output value is the probability, or logit, of class 1."""
    if isinstance(outputs, dict):
        raise InputError("The model has several outputs, so top-1 is ambiguous. Score them with --metric.")
    if outputs.dtype.kind != "f":
        predicted, classes = outputs, math.inf
    elif outputs.ndim == 1 or outputs.shape[-1] == 1:
        predicted, classes = outputs > (0.5 if outputs.min() >= 0 and outputs.max() <= 1 else 0), 2
    else:
        predicted, classes = outputs.argmax(-1), outputs.shape[-1]
        if labels.size == outputs.size and np.allclose(labels.reshape(outputs.shape).sum(-1), 1):
            labels = labels.reshape(outputs.shape).argmax(-1)
    if labels.size != predicted.size or (labels % 1).any() or labels.min() < 0 or labels.max() >= classes:
        raise InputError(
            f"The labels are not class numbers, from 0, for an output of shape {outputs.shape[1:]}. "
            "Mend them, or score them with --metric."
        )
    return float(np.mean(predicted.ravel() == labels.ravel()))


def _resolve(metric: str | Metric) -> Metric:
    if callable(metric):
        return metric
    module, _, name = metric.rpartition(":")
    function: Metric | None = getattr(import_named(module, "--metric"), name, None) if module else None
    if not callable(function):
        raise InputError(f"--metric {metric} names no function. Write it as module:function or file.py:function.")
    return function


def _read_labels(path: Path, calibration: Path) -> np.ndarray:
    if path.is_dir():
        return _from_subfolders(path, calibration)
    if path.suffix.lower() not in (".npy", ".npz"):
        return _from_text(path, calibration)
    arrays = stored_arrays(path)
    array = next(iter(arrays.values())) if len(arrays) == 1 else arrays.get("labels")
    if array is None or not array.shape:
        raise InputError(f"{path} must hold one array with a label for each sample, or one named 'labels'.")
    return array.whole()


def _from_subfolders(path: Path, calibration: Path) -> np.ndarray:
    """Classes are numbered in the order of their folders' names, as Keras's image_dataset_from_directory does."""
    if not calibration.is_dir() or not path.samefile(calibration):
        raise InputError("A folder given as --labels must be the calibration folder, with a subfolder for each class.")
    classes = sorted(
        e.name for e in path.iterdir() if e.is_dir() and not e.name.startswith((".", "__MACOSX", "@eaDir"))
    )
    owners = [file.relative_to(path).parts[0] for file in image_files(path)]
    for stray in sorted(set(owners) - set(classes)):
        raise InputError(f"{path / stray} is in no class's subfolder. Move it into one, or remove it.")
    return np.array([classes.index(owner) for owner in owners])


def _from_text(path: Path, calibration: Path) -> np.ndarray:
    """A number on each line, under a heading or not. Or a table with an image's path and its number in each row."""
    text = read_text(path)
    try:
        table = csv.reader(io.StringIO(text), delimiter=next((mark for mark in "\t;" if mark in text), ","))
        rows = {line: cells for line, row in enumerate(table, 1) if any(cells := [cell.strip() for cell in row])}
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as a table: {error}. Write one number on each line.") from error
    images = {line: cell for line, row in rows.items() for cell in row if Path(cell).suffix.lower() in SUFFIXES}
    heading = next((row for line, row in rows.items() if line not in images and {"label", "Label"} & set(row)), [])

    def number(line: int) -> float:
        cells = [cell for cell, name in zip(rows[line], heading, strict=False) if name.lower() == "label"]
        cells = cells or [cell for cell in rows[line] if cell and cell != images.get(line)]
        try:
            (value,) = np.asarray_chkfinite(cells, float)
        except ValueError:
            raise InputError(
                f"Line {line} of {path} has {', '.join(cells)!r} as its label. "
                "Give one number, in a column headed 'label' if there are others."
            ) from None
        return float(value)

    if images and calibration.is_dir():
        lines = {Path(name.replace("\\", "/")): line for line, name in images.items()}
        names = [file.relative_to(calibration) for file in image_files(calibration)]
        for name in (name for name in names if name not in lines):
            raise InputError(f"{path} has no label for {name.as_posix()}. Name images by their path in {calibration}.")
        values = np.array([number(lines[name]) for name in names])
    else:
        has_heading = bool(heading) or "".join(next(iter(rows.values()), []))[:1].isalpha()
        values = np.array([number(line) for line in list(rows)[has_heading:]])
    return values if (values % 1).any() else values.astype(np.int64)
