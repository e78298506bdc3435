"""What goes into a conversion and what comes out. Imports nothing heavy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from deploytool.results.format import Accuracy, ModelFile

VARIANTS = ("float", "fake-quant", "int8", "fp16", "dynamic")
DEFAULT_VARIANTS = VARIANTS[:3]
CALIBRATED_VARIANTS = ("fake-quant", "int8")
IO_TYPES = ("float", "int8", "uint8")

Metric = Callable[[Any, Any], float]  # (labels, outputs)


class Source(Struct, frozen=True):
    """A model file or folder, or a function that the child process calls to build a Keras model."""

    name: str
    path: Path | None = None
    factory: str | None = None  # "package.module:function"
    arguments: dict[str, Any] = {}
    depends_on: tuple[Path, ...] = ()  # files whose content decides what the factory builds
    calibration: Path | None = None  # used where the user names none
    input_shape: str | None = None  # likewise
    notes: tuple[str, ...] = ()  # shown beside each result, such as "untrained"


class Recipe(Struct, frozen=True):
    variants: tuple[str, ...] = DEFAULT_VARIANTS
    calibration: Path | None = None
    input_shape: str | None = None
    pixel_scale: str | None = None
    labels: Path | None = None
    metric: str | Metric | None = None  # a function, or "module:function"
    custom_objects: str | None = None  # a module's name or path
    allow_code: bool = False
    io_type: str = "float"  # or int8, uint8: the edges of the int8 variant
    rewrites: bool = True
    keep_float: tuple[str, ...] = ()  # Keras layers that the int8 variant leaves in float
    timing_only: bool = False  # without calibration data, quantise all the same


class Port(Struct, frozen=True):
    """An input or output, by its Keras name."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    takes_pixels: bool = False  # the model's first step scales values of 0..255 down


class Interface(Struct):
    """A traced model as seen from outside."""

    inputs: list[Port]
    outputs: list[str]
    layers: list[str]
    code: dict[str, str] = {}  # the Python files that shaped the model, and their hashes


class Probe(Struct):
    """One real sample, to check a device's answers with."""

    inputs: list[Path]  # raw tensor bytes, in the order and types of the file's inputs
    expected: Path | None = None  # .npz of Keras's outputs: arr_0, arr_1... in the order of the file's outputs


class Artifact(Struct):
    """One variant: a file, or the reason why there is none."""

    model: str
    variant: str
    path: Path | None = None
    error: str | None = None
    file: ModelFile | None = None
    layers: list[str] = []  # Keras layer paths in model order, nested ones as "outer/inner"; none for a bare .tflite
    accuracy: Accuracy | None = None
    probe: Probe | None = None
    notes: list[str] = []
