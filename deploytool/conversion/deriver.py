"""Make each variant from the traced float file, and check it. Runs in a child process, without TensorFlow."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from deploytool.conversion import child
from deploytool.conversion.accuracy import Agreement, summarise
from deploytool.conversion.answers import ANSWERS, keras_answers, read_answers, write_answer
from deploytool.conversion.recipe import CALIBRATED_VARIANTS, Artifact, Interface, Probe, Recipe
from deploytool.conversion.samples import Sample, open_samples, split
from deploytool.conversion.stages import ARTIFACT, MODEL, RANGES
from deploytool.graph import ir, observe, rewrites, weights
from deploytool.graph.fake_quant import fake_quantize
from deploytool.graph.precision import int8_nodes
from deploytool.graph.quantize import float_layers, quantize
from deploytool.outputs import sha256
from deploytool.results.format import LayerError, ModelFile

LAYER_ERROR_SAMPLES = 4
_IO_TYPES = {"float": ir.FLOAT, "int8": ir.INT8, "uint8": ir.UINT8}


class Deriver:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.layer_errors: list[LayerError] | None = None

    def open(self, traced: Path, interface: Interface) -> None:
        self.interface = interface
        self.samples = open_samples(self.recipe.calibration, interface.inputs, self.recipe.pixel_scale)
        self.fitting, self.testing = split(len(self.samples))
        self.graph = ir.read((traced / MODEL).read_bytes())
        self.rewritten = rewrites.for_any_precision(self.graph) if self.recipe.rewrites else []

    def calibrate(self, folder: Path) -> None:
        def counted() -> Iterator[Sample]:
            for sample in self.samples.read(self.fitting):
                yield sample
                child.progress()

        np.save(folder / RANGES, observe.ranges(self.graph, counted()))

    def build(self, variant: str, keep_float: list[str], ranges: Path, folder: Path) -> ModelFile:
        graph, applied = self.graph.copy(), list(self.rewritten)
        if variant in CALIBRATED_VARIANTS:
            graph = self._quantize(graph, variant, keep_float, np.load(ranges / RANGES), applied)
        left = float_layers(graph) if variant in CALIBRATED_VARIANTS else []
        if variant == "fake-quant":
            graph = fake_quantize(graph)
        elif variant == "fp16":
            weights.to_fp16(graph)
        elif variant == "dynamic":
            weights.to_dynamic(graph)
        (folder / MODEL).write_bytes(ir.write(graph))
        return ModelFile(
            sha256(folder / MODEL),
            timing_only=variant in CALIBRATED_VARIANTS and self.recipe.calibration is None,
            oldest_runtime=ir.oldest_runtime(graph),
            rewrites=applied,
            float_layers=self._in_order(left),
        )

    def _quantize(
        self, graph: ir.Graph, variant: str, keep_float: list[str], ranges: np.ndarray, applied: list[str]
    ) -> ir.Graph:
        recipe = self.recipe
        for tensor, (low, high) in zip(observe.activations(graph), ranges, strict=True):
            tensor.range = tensor.range or (low, high)
        if recipe.rewrites:
            applied += rewrites.before_int8(graph, keep_float)
        chosen = int8_nodes(graph, keep_float, everything=recipe.io_type != "float" or not recipe.rewrites)
        rounded, twins = quantize(graph, chosen, _IO_TYPES[recipe.io_type if variant == "int8" else "float"])
        if recipe.calibration and self.layer_errors is None:
            samples = self.samples.read(self.testing[:LAYER_ERROR_SAMPLES])
            worst: dict[tuple[str, ...], float] = {}
            for node, error in observe.rounding_errors(graph, rounded, twins, samples).items():
                if node.layers and np.isfinite(error):
                    worst[node.layers] = max(error, worst.get(node.layers, 0))
            self.layer_errors = [LayerError(self._in_order(layers), error) for layers, error in worst.items()]
        if recipe.rewrites and variant == "int8":
            applied += rewrites.after_int8(rounded)
        return rounded

    def _in_order(self, layers: Sequence[str]) -> list[str]:
        return sorted(layers, key=self.interface.layers.index)

    def check(self, variant: str, file: ModelFile, answers: Path, folder: Path, keep_outputs: bool) -> None:
        """Run the file beside Keras's answers, and describe it. Paths count from the folder."""
        program = observe.Program((folder / MODEL).read_bytes())
        agreements = [Agreement(name) for name in self.interface.outputs]
        has_data = self.recipe.calibration is not None
        probe = None
        wanted = read_answers(keras_answers(answers, variant), len(agreements))
        with (folder / ANSWERS).open("wb") as kept:
            for sample, expected in zip(self.samples.read(self.testing), wanted, strict=True):
                actual = program(sample)
                probe = probe or _probe(
                    folder, program.encode(sample), expected if has_data or variant == "float" else None
                )
                for agreement, *pair in zip(agreements, expected, actual, strict=True):
                    agreement.add(*pair)
                if keep_outputs:
                    write_answer(kept, actual)
                child.progress()
        artifact = Artifact("", variant, file=file, probe=probe)
        if has_data:
            artifact.accuracy = summarise(agreements, len(self.testing), self.fitting != self.testing)
            if variant in CALIBRATED_VARIANTS:
                artifact.accuracy.layers = self.layer_errors or []
        if has_data or variant == "float":
            artifact.error = _verdict(artifact, agreements)
        (folder / ARTIFACT).write_bytes(msgspec.json.encode(artifact, enc_hook=str))


def _probe(folder: Path, inputs: Sample, expected: Sample | None) -> Probe:
    probe = Probe([Path(f"input{index}.bin") for index in range(len(inputs))])
    for name, value in zip(probe.inputs, inputs, strict=True):
        (folder / name).write_bytes(value.tobytes())
    if expected is not None:
        probe.expected = Path("expected.npz")
        np.savez(folder / probe.expected, *expected)
    return probe


def _verdict(artifact: Artifact, agreements: list[Agreement]) -> str | None:
    exact = artifact.variant == "float"
    for agreement in agreements:
        if fault := agreement.fault(exact):
            cause = f"Output {agreement.name!r} of the {artifact.variant} file {fault}."
            if exact:
                return f"{cause} Look for a layer that is random or keeps state at inference, and try --no-rewrites."
            layers = artifact.accuracy.layers if artifact.accuracy else []
            if worst := max(layers, key=lambda layer: layer.error, default=None):
                cause += f" Rounding hurts most in {' + '.join(worst.names)} ({worst.error:.0%})."
            return (
                f"{cause} Check that the calibration data is scaled as in training and has no outliers, "
                "or keep layers in float (--keep-float, or `deploytool tune`)."
            )
    return None
