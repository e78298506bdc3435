"""From a model to its variants.

One child process, with TensorFlow, traces the model to a float file and computes Keras's answers. Another, without it,
derives and checks the variants meanwhile. Each stage is cached, and a child starts only if one of its stages must run.
"""

import contextlib
import difflib
import time
from collections.abc import Callable, Generator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from deploytool.conversion import cache
from deploytool.conversion.answers import ANSWERS, keras_answers
from deploytool.conversion.child import Child, ChildFailed
from deploytool.conversion.images import PIXEL_SCALES, image_files
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.recipe import CALIBRATED_VARIANTS, IO_TYPES, VARIANTS, Artifact, Interface, Recipe, Source
from deploytool.conversion.samples import open_samples, split, stored_arrays
from deploytool.conversion.shapes import parse_shapes
from deploytool.conversion.stages import ARTIFACT, INTERFACE, MODEL
from deploytool.conversion.task import Task
from deploytool.errors import InputError
from deploytool.outputs import sha256
from deploytool.progress import bar, say

TRACER = "deploytool.conversion.tracing.tracer:Tracer"
DERIVER = "deploytool.conversion.deriver:Deriver"
PATIENCE_SECONDS = 2


def convert_model(source: Source, recipe: Recipe) -> Generator[Artifact]:
    """Yield each variant as soon as it is ready. Raise InputError for what dooms them all."""
    is_ready_made = source.path is not None and model_kind(source.path) == "tflite"
    recipe = complete(source, replace(recipe, timing_only=True) if is_ready_made else recipe)
    if is_ready_made:
        from deploytool.conversion.ready_made import ready_made

        yield ready_made(source)
        return
    with contextlib.ExitStack() as cleanup:
        conversion = _Conversion(source, recipe, cleanup)
        try:
            conversion.prepare()
        except ChildFailed as error:
            raise InputError(f"Cannot convert {source.name}: {error}. The log is {conversion.log}.") from error
        for variant in recipe.variants:
            yield conversion.artifact(variant)


def complete(source: Source, recipe: Recipe) -> Recipe:
    """Add the source's defaults, and check all that can be checked without loading the model."""
    choices: list[tuple[str, str | None, tuple[str, ...]]] = [
        ("--variant", variant, VARIANTS) for variant in recipe.variants
    ]
    choices += [("--io-type", recipe.io_type, IO_TYPES), ("--pixel-scale", recipe.pixel_scale, (*PIXEL_SCALES,))]
    for option, value, allowed in choices:
        if value is not None and value not in allowed:
            raise InputError(f"{option} cannot be {value!r}. Choose from {', '.join(allowed)}.")
    calibration = recipe.calibration or source.calibration
    recipe = replace(
        recipe,
        variants=tuple(dict.fromkeys(recipe.variants)),
        calibration=calibration and Path(calibration).expanduser(),
        labels=recipe.labels and Path(recipe.labels).expanduser(),
        input_shape=recipe.input_shape or source.input_shape,
    )
    parse_shapes(recipe.input_shape)
    cache.limit_bytes()
    for option, path in (("--calibration", recipe.calibration), ("--labels", recipe.labels)):
        if path and not path.exists():
            raise InputError(f"{option} {path} does not exist. Check the path.")
    if recipe.calibration is None:
        if recipe.labels or recipe.metric:
            raise InputError("Task accuracy is measured on the calibration samples. Pass them with --calibration.")
        for variant in recipe.variants:
            if variant in CALIBRATED_VARIANTS and not recipe.timing_only:
                raise InputError(f"The {variant} variant needs real inputs to set its ranges. Pass --calibration.")
    elif recipe.calibration.is_dir():
        image_files(recipe.calibration)
    else:
        stored_arrays(recipe.calibration)
        if recipe.pixel_scale:
            raise InputError("--pixel-scale is for a folder of images. Arrays are fed unchanged, so leave it out.")
    return recipe


def data_hash(calibration: Path | None) -> str | None:
    if calibration and calibration.is_dir():
        return cache.digest([sha256(file) for file in image_files(calibration)])
    return sha256(calibration) if calibration else None


class _Conversion:
    def __init__(self, source: Source, recipe: Recipe, cleanup: contextlib.ExitStack) -> None:
        self.source, self.recipe, self.cleanup = source, recipe, cleanup
        self.task = Task(recipe) if recipe.labels or recipe.metric else None
        self.log = cache.new_log()
        self.children: dict[str, Child] = {}
        self.opened: Child | None = None
        self.failures: dict[str, ChildFailed] = {}

    def child(self, target: str) -> Child:
        if target not in self.children:
            recipe = replace(self.recipe, metric=None)
            arguments = (self.source, recipe) if target == TRACER else (recipe,)
            self.children[target] = self.cleanup.enter_context(contextlib.closing(Child(target, self.log, *arguments)))
        return self.children[target]

    def stop(self, target: str) -> None:
        if target in self.children:
            self.children.pop(target).close()

    def deriver(self) -> Child:
        if self.opened is not self.child(DERIVER):
            self.opened = self.child(DERIVER)
            self.opened.call("open", self.traced.folder, self.interface)
        return self.child(DERIVER)

    def prepare(self) -> None:
        """All that the variants share: the float file, Keras's answers and the ranges."""
        source, recipe = self.source, self.recipe
        content = [cache.content_hash(path) for path in (source.path, *source.depends_on) if path]
        custom = recipe.custom_objects and (recipe.custom_objects, Path.cwd())
        settings = (source.factory, source.arguments, parse_shapes(recipe.input_shape), custom, recipe.allow_code)
        self.traced = cache.Entry("traced", content, settings)
        known = self.stored_interface()
        if known is None:
            say(f"Converting {source.name}")
            self.child(TRACER).start("describe")
            self.child(DERIVER)
            cache.trim()
        data = data_hash(recipe.calibration)
        self.interface: Interface = known or self.child(TRACER).result()
        self.check_against_model()

        self.basis = (self.traced.folder.name, self.interface.code, data, recipe.pixel_scale)
        self.answers = cache.Entry("answers", self.basis)
        self.ranges = cache.Entry("ranges", self.basis, recipe.rewrites)
        missing = {variant for variant in recipe.variants if not self.entry(variant).ready()}
        if known is None:
            self.trace()
        elif missing:
            cache.trim()
        with cache.draft() as answers, cache.draft() as ranges:
            try:
                asking = bool(missing or self.task) and not self.answers.ready()
                if asking:
                    self.child(TRACER).start("answer", answers)
                if missing.intersection(CALIBRATED_VARIANTS) and not self.ranges.ready():
                    self.calibrate(ranges)
                if asking:
                    self.wait(TRACER, "Running Keras", len(self.testing))
                    self.answers.publish(answers)
            finally:
                self.stop(TRACER)
        if self.task:
            files = {keras_answers(self.answers.folder, variant) for variant in recipe.variants}
            self.keras_task = {file: self.task.score(file, self.interface.outputs, self.testing) for file in files}

    def calibrate(self, folder: Path) -> None:
        try:
            self.deriver().start("calibrate", folder)
            self.wait(DERIVER, "Calibrating", len(self.fitting))
            self.ranges.publish(folder)
        except ChildFailed as error:
            self.stop(DERIVER)
            self.failures = dict.fromkeys(CALIBRATED_VARIANTS, error)

    def wait(self, target: str, label: str, samples: int) -> None:
        """A progress bar appears once the work has turned out to be slow."""
        start, done = time.monotonic(), 0.0
        shown: list[Callable[[float], None]] = []
        with contextlib.ExitStack() as stack:

            def advance(amount: float) -> None:
                nonlocal done
                done += amount
                if shown:
                    shown[0](amount)
                elif time.monotonic() > start + PATIENCE_SECONDS and done < samples / 2:
                    shown.append(stack.enter_context(bar(label, samples)))
                    shown[0](done)

            self.child(target).result(advance)

    def stored_interface(self) -> Interface | None:
        if not self.traced.ready():
            return None
        interface = msgspec.json.decode((self.traced.folder / INTERFACE).read_bytes(), type=Interface)
        if all(Path(name).is_file() and sha256(Path(name)) == digest for name, digest in interface.code.items()):
            return interface
        self.traced.discard()
        return None

    def check_against_model(self) -> None:
        recipe, layers = self.recipe, self.interface.layers
        count = len(open_samples(recipe.calibration, self.interface.inputs, recipe.pixel_scale))
        self.fitting, self.testing = split(count)
        if self.task:
            self.task.check(count)
        self.kept: list[str] = []
        for name in recipe.keep_float:
            if not (inside := [layer for layer in layers if layer == name or layer.startswith(f"{name}/")]):
                similar = ", ".join(difflib.get_close_matches(name, layers, cutoff=0))
                raise InputError(
                    f"--keep-float {name}: {self.source.name} has no such layer. The nearest are {similar}."
                )
            self.kept += inside

    def trace(self) -> None:
        with cache.draft() as folder:
            try:
                self.child(TRACER).call("convert", folder)
            except ChildFailed as error:
                raise ChildFailed(f"{error}{self.blame()}") from error
            (folder / INTERFACE).write_bytes(msgspec.json.encode(self.interface))
            self.traced.publish(folder)

    def blame(self) -> str:
        """Find the layer that the converter fails on, by converting ever closer prefixes of the model."""
        say("The converter failed. Looking for the layer that causes it")
        self.stop(TRACER)
        steps = self.child(TRACER).call("steps")
        good, bad = -1, len(steps) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            try:
                self.child(TRACER).call("convert_up_to", middle)
                good = middle
            except ChildFailed:
                bad = middle
                self.stop(TRACER)
        return f", at layer {steps[bad]!r}. Replace that layer, or express it with other ops" if steps else ""

    def entry(self, variant: str) -> cache.Entry:
        recipe = self.recipe
        int8 = (recipe.io_type, sorted(set(self.kept))) if variant in CALIBRATED_VARIANTS else None
        return cache.Entry(variant, self.basis, recipe.rewrites, int8, bool(self.task))

    def derive(self, variant: str, entry: cache.Entry) -> None:
        if variant in self.failures:
            raise self.failures[variant]
        with cache.draft() as folder:
            file = self.deriver().call("build", variant, self.kept, self.ranges.folder, folder)
            self.deriver().start("check", variant, file, self.answers.folder, folder, bool(self.task))
            self.wait(DERIVER, f"Checking {variant}", len(self.testing))
            entry.publish(folder)

    def artifact(self, variant: str) -> Artifact:
        source, entry = self.source, self.entry(variant)
        common = {"model": source.name, "layers": self.interface.layers, "notes": list(source.notes)}
        try:
            if not entry.ready():
                self.derive(variant, entry)
        except ChildFailed as error:
            self.stop(DERIVER)
            message = f"Cannot make the {variant} file: {error}. The log is {self.log}."
            return replace(Artifact("", variant, error=message), **common)
        artifact = msgspec.json.decode(
            (entry.folder / ARTIFACT).read_bytes(), type=Artifact, dec_hook=lambda _, name: entry.folder / name
        )
        if artifact.accuracy and self.task and not artifact.error:
            artifact.accuracy.metric = self.task.name
            artifact.accuracy.keras_task = self.keras_task[keras_answers(self.answers.folder, variant)]
            artifact.accuracy.task = self.task.score(entry.folder / ANSWERS, self.interface.outputs, self.testing)
        if artifact.error:
            return replace(artifact, file=None, probe=None, **common)
        return replace(artifact, path=entry.folder / MODEL, **common)
