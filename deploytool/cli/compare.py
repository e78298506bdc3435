from typing import Annotated

from typer import Argument, Option

import deploytool
from deploytool.cli import options


def command(
    base: Annotated[str, Argument(metavar="BASE", help="The model as it was.")],
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="The model as it would be.")],
    threshold: Annotated[float, Option(metavar="PERCENT", help="The slowdown that counts as a regression.")] = 5,
    runs: Annotated[int | None, Option(metavar="N", help="Timed runs in each process. Default: 20.")] = None,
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
    """Judge whether a model got slower, with an interval."""
    options.finish(options.call(deploytool.compare, locals()), as_json)
