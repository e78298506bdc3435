"""deploytool.bench"""

from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import Any, Unpack

from msgspec.structs import asdict, replace

from deploytool.api.measuring import MeasuringOptions, OneOrMore, listed, open_sites, split_options
from deploytool.api.models import Model, resolve_source
from deploytool.api.recipes import make_recipe
from deploytool.config import Config, load_config
from deploytool.conversion.pipeline import convert_model
from deploytool.conversion.recipe import Artifact, Recipe, Source
from deploytool.errors import InputError
from deploytool.measure.bench import bench_task
from deploytool.measure.plan import one_of
from deploytool.measure.recorder import recording
from deploytool.measure.schedule import run_everywhere
from deploytool.outputs import PathLike
from deploytool.results.format import Result


def bench(
    models: OneOrMore[Model] = None,
    *,
    devices: OneOrMore[str] = None,
    variants: OneOrMore[str] = None,
    suite: str | None = None,
    sustain: float | None = None,
    farm: str | None = None,
    tls: PathLike | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Unpack[MeasuringOptions],
) -> Result:
    """Convert each model, time its variants on each device, and write result.json and the reports.

    A cell that fails is a failed run in the result, and `Result.exit_code` sums up cells and budgets.
    """
    settings = load_config(config)
    given: Any = {"models": models, "devices": devices, "variants": variants, **options}
    asked = _suite(suite, settings) | {name: value for name, value in given.items() if listed(value)}
    models, devices, variants = (listed(asked.pop(name, None)) for name in ("models", "devices", "variants"))
    plan, conversion = split_options(asked, settings, sustain_s=None if sustain is None else sustain * 60)
    recipe = replace(make_recipe(variants, **conversion), timing_only=True)
    sources = _named_apart([resolve_source(model, recipe.input_shape) for model in models or [None]])

    rejected: list[InputError] = []
    with (
        recording("bench", out, settings, overwrite=overwrite, resume=resume, sustained=bool(sustain)) as recorder,
        open_sites(devices, settings, farm, tls) as sites,
        ExitStack() as conversions,
    ):
        batches = (conversions.enter_context(closing(_variants(source, recipe, rejected))) for source in sources)
        run_everywhere(sites, bench_task, batches, plan, recorder)
        if rejected:
            raise InputError("\n".join(dict.fromkeys(map(str, rejected))))
    return recorder.result


def _suite(name: str | None, config: Config) -> Any:
    if name is None:
        return {}
    if not config.suites:
        raise InputError(f"There is no suite {name!r}. Add [suites.{name}] to deploytool.toml, or pass --config.")
    return asdict(config.suites[one_of("--suite", name, list(config.suites))])


def _named_apart(sources: list[Source]) -> list[Source]:
    """Results are told apart by model name, so namesakes go by their paths."""
    distinct = list({(source.name, source.path and source.path.resolve()): source for source in sources}.values())
    count = Counter(source.name for source in distinct)
    return [replace(s, name=s.path.as_posix()) if count[s.name] > 1 and s.path else s for s in distinct]


def _variants(source: Source, recipe: Recipe, rejected: list[InputError]) -> Generator[Artifact]:
    """One bad model does not stop the others from being measured."""
    try:
        yield from convert_model(source, recipe)
    except InputError as error:
        rejected.append(error)
