from typing import Annotated

from typer import Argument, Option

import deploytool
from deploytool.cli import options


def command(
    models: Annotated[
        list[str] | None, Argument(metavar="MODEL", help="Files, folders or built-in names. Default: selection.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Timed runs of each cell. Default: 50.")] = None,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="Take defaults from this suite of deploytool.toml.")
    ] = None,
    sustain: Annotated[float | None, Option(metavar="MINUTES", help="Run each cell this long, with no pause.")] = None,
    devices: options.Devices = None,
    variants: options.Variants = None,
    calibration: options.Calibration = None,
    input_shape: options.InputShape = None,
    pixel_scale: options.PixelScale = None,
    labels: options.Labels = None,
    metric: options.Metric = None,
    custom_objects: options.CustomObjects = None,
    allow_code: options.AllowCode = False,
    io_type: options.IoType = "float",
    keep_float: options.KeepFloat = None,
    rewrites: options.Rewrites = True,
    delegates: options.Delegates = None,
    threads: options.Threads = None,
    affinity: options.Affinity = None,
    layers: options.Layers = None,
    runner: options.Runner = None,
    benchmark_binary: options.BenchmarkBinary = None,
    cool_down: options.CoolDown = None,
    farm: options.Farm = None,
    tls: options.Tls = None,
    resume: options.Resume = False,
    config: options.ConfigFile = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Convert models, time them layer by layer, and write a report."""
    options.finish(options.call(deploytool.bench, locals()), as_json)
