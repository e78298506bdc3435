"""A model's outputs for many samples, in one file that is written and read a sample at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

ANSWERS = "answers.bin"


def write_answer(file: BinaryIO, outputs: Sequence[np.ndarray]) -> None:
    for output in outputs:
        np.save(file, output)


def read_answers(folder: Path, outputs: int) -> Iterator[list[np.ndarray]]:
    with (folder / ANSWERS).open("rb") as file:
        while file.peek(1):
            yield [np.load(file) for _ in range(outputs)]
