"""Run a .tflite selection network on a screenshot of any size, without TensorFlow."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from deploytool.errors import InputError
from deploytool.selection import sizes
from deploytool.selection.description import CELL

KEPT_SIZES = 8
GRID = 64  # tiles start on multiples of this, so that each sees the cells as the whole screen would


class TfliteNetwork:
    """Call it with height x width x 3 bytes to get a probability per cell. One thread may use it at a time."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.path, self.threads = path, threads
        try:
            self.content = path.read_bytes()
            probe = Interpreter(model_content=self.content)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{path} is not a .tflite file. Make one with `deploytool convert`.") from error
        inputs, outputs = probe.get_input_details(), probe.get_output_details()
        shape = inputs[0]["shape"].tolist() if len(inputs) == len(outputs) == 1 else []
        if (
            len(shape) != 4
            or (shape[0], shape[3], inputs[0]["dtype"]) != (1, 3, np.uint8)
            or outputs[0]["shape"].tolist() != [1, -(-shape[1] // CELL), -(-shape[2] // CELL), 1]
        ):
            raise InputError(
                f"{path} is not a selection network, which takes 1 x height x width x 3 bytes and gives one value per "
                f"{CELL} x {CELL} cell. Convert a model from `deploytool selection train`."
            )
        self.size: tuple[int, int] = (shape[1], shape[2])
        self.resizable = sizes.resized(self.content, self.size, self.size) is not None
        self.interpreters: dict[tuple[int, int], Interpreter] = {}

    def __call__(self, screenshot: np.ndarray) -> np.ndarray:
        height, width = screenshot.shape[:2]
        if self.resizable:
            return self._run(screenshot, (height + -height % sizes.SIDE, width + -width % sizes.SIDE))
        mask = np.empty((-(-height // CELL), -(-width // CELL)), np.float32)
        for top, first_row in _tiles(height, self.size[0]):
            for left, first_column in _tiles(width, self.size[1]):
                tile = self._run(screenshot[top : top + self.size[0], left : left + self.size[1]], self.size)
                part = tile[first_row:, first_column:]
                mask[top // CELL + first_row :, left // CELL + first_column :][: len(part), : part.shape[1]] = part
        return mask

    def _run(self, pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        interpreter = self._interpreter(size)
        height, width = pixels.shape[:2]
        canvas = interpreter.tensor(interpreter.get_input_details()[0]["index"])()[0]
        canvas[:height, :width], canvas[height:], canvas[:, width:] = pixels, 0, 0
        del canvas  # the interpreter refuses to run while a view of its memory exists
        interpreter.invoke()
        output = interpreter.get_output_details()[0]
        values = interpreter.get_tensor(output["index"])[0, : -(-height // CELL), : -(-width // CELL), 0]
        scale, zero = output["quantization"]
        return np.asarray((values.astype(np.float32) - zero) * scale if scale else values)

    def _interpreter(self, size: tuple[int, int]) -> Interpreter:
        if size not in self.interpreters:
            if len(self.interpreters) == KEPT_SIZES:
                del self.interpreters[next(iter(self.interpreters))]
            content = self.content if size == self.size else sizes.resized(self.content, self.size, size)
            try:
                interpreter = Interpreter(model_content=content, num_threads=self.threads)
                interpreter.allocate_tensors()
            except (ValueError, RuntimeError) as error:
                raise InputError(f"{self.path} does not run at {size[1]} x {size[0]}: {error}") from error
            self.interpreters[size] = interpreter
        return self.interpreters[size]


def _tiles(length: int, tile: int) -> list[tuple[int, int]]:
    """Where each tile starts, and its first cell that counts: tiles overlap, and meet in the middle of the overlap."""
    step = tile * 2 // 3 // GRID * GRID or CELL
    starts = range(0, max(length - tile, 0) + step, step)
    return [(start, max(tile - step, 0) // 2 // CELL if start else 0) for start in starts]
