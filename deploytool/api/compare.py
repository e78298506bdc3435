"""deploytool.compare"""

from collections.abc import Iterator
from typing import Unpack

from msgspec.structs import replace

from deploytool.api.measuring import MeasuringOptions, OneOrMore, listed, open_sites, split_options
from deploytool.api.models import Model, resolve_source
from deploytool.api.recipes import make_recipe
from deploytool.config import load_config
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.pipeline import convert_model
from deploytool.conversion.recipe import Artifact
from deploytool.errors import InputError
from deploytool.measure.compare import RUNS, compare_task
from deploytool.measure.recorder import recording
from deploytool.measure.schedule import run_everywhere
from deploytool.outputs import PathLike
from deploytool.results.format import Result


def compare(
    base: Model,
    candidate: Model,
    *,
    devices: OneOrMore[str] = None,
    variants: OneOrMore[str] = None,
    threshold: float = 5,
    farm: str | None = None,
    tls: PathLike | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Unpack[MeasuringOptions],
) -> Result:
    """Time both models now, in turns on each device, and judge whether the candidate is `threshold` percent slower.

    `Result.comparisons` has a verdict for each variant, device and setting, and `Result.exit_code` sums them up.
    """
    settings = load_config(config)
    plan, conversion = split_options(options, settings, threshold_percent=threshold, runs=RUNS)
    recipe = replace(make_recipe(listed(variants), **conversion), timing_only=True)
    sources = [resolve_source(model, recipe.input_shape) for model in (base, candidate)]
    ready = [next(convert_model(s, recipe)) for s in sources if s.path and model_kind(s.path) == "tflite"]
    if len(ready) == 2 or (ready and not variants):
        recipe = replace(recipe, variants=(ready[0].variant,))
    elif ready and len(recipe.variants) > 1:
        raise InputError(f"{ready[0].model} is a single .tflite file. Name one --variant to compare with it.")

    def pairs() -> Iterator[tuple[Artifact, ...]]:
        yield from zip(*[list(convert_model(source, recipe)) for source in sources], strict=True)

    with (
        recording("compare", out, settings, overwrite=overwrite, resume=resume) as recorder,
        open_sites(listed(devices), settings, farm, tls) as sites,
    ):
        cells = len(sites) * len(recipe.variants) * len(plan.settings)
        run_everywhere(sites, compare_task, pairs(), replace(plan, gated_cells=cells), recorder)
    return recorder.result
