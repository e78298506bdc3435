"""The child process that loads a model, converts it to a float file and computes Keras's answers."""

import importlib
import sys
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from deploytool.conversion import child
from deploytool.conversion.answers import ANSWERS, CLIPPED_ANSWERS, write_answer
from deploytool.conversion.recipe import Interface, Recipe, Source
from deploytool.conversion.samples import Sample, open_samples, split
from deploytool.conversion.stages import MODEL
from deploytool.errors import InputError
from deploytool.outputs import sha256

# TensorFlow and Keras import these if they can, for features that conversion does not use.
_OPTIONAL = ("scipy", "pandas", "matplotlib", "sklearn", "jax", "tensorboard")


def _import_tensorflow() -> None:
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        tensorflow = importlib.import_module("tensorflow")
        importlib.import_module("keras")
    finally:
        for name in hidden:
            del sys.modules[name]
    # Keras's answers must be those of the ops as written. With oneDNN, the graph optimiser fuses a convolution, a sum
    # and a LeakyReLU into something else.
    tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


class Tracer:
    def __init__(self, source: Source, recipe: Recipe) -> None:
        _import_tensorflow()
        from deploytool.conversion.tracing.loading import load

        self.recipe = recipe
        self.traced = load(source, recipe)

    def describe(self) -> Interface:
        return replace(self.traced.interface, code=self._user_code())

    def _user_code(self) -> dict[str, str]:
        """The named module, and all that it imported from outside the installed packages."""
        if not self.recipe.custom_objects:
            return {}
        named = self.recipe.custom_objects
        installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
        files = [Path(named).expanduser().absolute()] if named.endswith(".py") else []
        for name, module in list(sys.modules.items()):
            file, package = Path(getattr(module, "__dict__", {}).get("__file__") or ""), name.partition(".")[0]
            is_own = package == named.partition(".")[0] or not any(map(file.is_relative_to, installed))
            if is_own and package not in ("deploytool", "__main__") and file.is_file():
                files.append(file)
        return {str(file): sha256(file) for file in sorted(files)}

    def convert(self, folder: Path) -> None:
        from deploytool.conversion.tracing.converter import to_tflite

        (folder / MODEL).write_bytes(to_tflite(self.traced.frozen))

    def steps(self) -> list[str]:
        """The layers in the order in which they run."""
        return list(self.traced.frozen.last_nodes())

    def convert_up_to(self, step: int) -> None:
        from deploytool.conversion.tracing.converter import run_converter

        run_converter(self.traced.frozen, [list(self.traced.frozen.last_nodes().values())[step]])

    def answer(self, folder: Path) -> None:
        from deploytool.conversion.tracing.traced import from_frozen

        samples = open_samples(self.recipe.calibration, self.traced.interface.inputs, self.recipe.pixel_scale)
        testing = split(len(samples))[1]
        forms = {ANSWERS: self.traced}
        if self.traced.frozen.wiring.learned:
            forms[CLIPPED_ANSWERS] = from_frozen(self.traced.frozen.clipped())
        for name, form in forms.items():
            with (folder / name).open("wb") as file:
                for index, sample in zip(testing, samples.read(testing), strict=True):
                    write_answer(file, self._run(form, sample, index))
                    child.progress(1 / len(forms))

    def _run(self, form: Any, sample: Sample, index: int) -> Sample:
        data = self.recipe.calibration
        which = f"sample {index} of {data}" if data else "a made-up input"
        try:
            outputs: Sample = form.run(sample)
        except Exception as error:
            raise InputError(
                f"Keras itself cannot run {which}: {child.first_line(error)}. Give --calibration data that it accepts."
            ) from error
        if data and any(output.dtype.kind == "f" and np.isnan(output).any() for output in outputs):
            raise InputError(f"Keras itself gives NaN for {which}. Check the model's weights and the data's scale.")
        return outputs
