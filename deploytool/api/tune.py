"""deploytool.tune"""

import json
import os
from functools import partial
from typing import Unpack

from msgspec.structs import asdict, replace

from deploytool.api.convert import deliver
from deploytool.api.measuring import MeasuringOptions, listed, open_sites, split_options
from deploytool.api.models import Model, resolve_source
from deploytool.api.recipes import make_recipe
from deploytool.config import Config, load_config
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.pipeline import complete, convert_model
from deploytool.errors import DeviceError, InputError
from deploytool.measure.plan import all_settings, within
from deploytool.measure.recorder import recording
from deploytool.measure.tuning import Search
from deploytool.outputs import PathLike, output_dir, write_atomic
from deploytool.progress import say
from deploytool.results.format import Result, Tuning

DELEGATES = {"host": ["cpu"], "android": ["cpu", "gpu", "nnapi"], "ios": ["cpu", "gpu", "coreml"]}
THREADS = (1, 2, 4)


def tune(
    model: Model,
    *,
    device: str | None = None,
    max_error: float = 0.05,
    time_limit: float = 600,
    config: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[MeasuringOptions],
) -> Result:
    """Find the fastest file and settings on one device whose error against Keras is at most `max_error`.

    Writes `<model>.tuned.tflite` and `<model>.tuned.settings.json`. `Result.tuning.winner` is its run, or None.
    """
    within("--max-error", max_error, 0, 1)
    within("--time-limit", time_limit, 0, 86400)
    settings = load_config(config)
    plan, conversion = split_options(options, settings)
    recipe = make_recipe(["float"], **conversion)
    source = resolve_source(model, recipe.input_shape)
    if source.path and model_kind(source.path) == "tflite":
        raise InputError(f"{source.path} is converted already. Give tune the Keras model.")
    recipe = complete(source, recipe)
    if recipe.calibration is None:
        raise InputError("tune measures error on real inputs. Pass them with --calibration.")

    with (
        recording("tune", out, Config(), overwrite=overwrite) as recorder,
        open_sites(listed(device), settings) as sites,
    ):
        output_dir(recorder.folder, "tune", protect=(f"{source.name}.tuned.tflite",), overwrite=overwrite)
        if len(sites) > 1:
            names = ", ".join(f"{site.info.name} ({site.info.id})" for site in sites)
            raise InputError(f"What is fastest differs by phone. Choose one with --device: {names}.")
        (site,) = sites
        site.prepare(plan)
        cores = os.cpu_count() or 1 if site.info.kind == "host" else max(THREADS)
        threads = listed(options.get("threads")) or [count for count in THREADS if count <= cores]
        delegates = listed(options.get("delegates")) or DELEGATES[site.info.kind]
        grid = all_settings(delegates, threads, listed(options.get("affinity")))
        plan = replace(plan, settings=tuple(s for s in grid if s.delegate == "cpu" or s.threads == threads[0]))

        winner = Search(partial(convert_model, source), site, plan, recorder.add, max_error, time_limit).winner(recipe)
        runs = recorder.result.runs
        if all(run.status == "failed" for run in runs):
            raise DeviceError(runs[0].error)
        recorder.result.tuning = Tuning(max_error, runs.index(winner.run) if winner else None)
        if winner:
            (tuned,) = deliver([winner.candidate.artifact], source, winner.candidate.recipe, recorder.folder, overwrite)
            assert tuned.path
            chosen = {"format": 1, "device": site.info.name, **asdict(winner.settings)}
            write_atomic(tuned.path.with_suffix(".settings.json"), json.dumps(chosen, indent=2) + "\n")
            say(f"Tuned file: {tuned.path}")
    return recorder.result
