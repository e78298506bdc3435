"""A model's outputs for many samples, in one file that is written and read a sample at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from deploytool.conversion.recipe import CALIBRATED_VARIANTS

ANSWERS = "answers.bin"
CLIPPED_ANSWERS = "clipped.bin"  # a quantisation-aware model's, with its activations held to their learned ranges


def keras_answers(folder: Path, variant: str) -> Path:
    """What a variant should compute."""
    clipped = folder / CLIPPED_ANSWERS
    return clipped if variant in CALIBRATED_VARIANTS and clipped.exists() else folder / ANSWERS


def write_answer(file: BinaryIO, outputs: Sequence[np.ndarray]) -> None:
    for output in outputs:
        np.save(file, output)


def read_answers(path: Path, outputs: int) -> Iterator[list[np.ndarray]]:
    with path.open("rb") as file:
        while file.peek(1):
            yield [np.load(file) for _ in range(outputs)]
