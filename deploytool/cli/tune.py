from typing import Annotated

from typer import Argument, Option

import deploytool
from deploytool.cli import options


def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A Keras file, a SavedModel folder or a built-in name.")],
    device: Annotated[str | None, Option(metavar="NAME", help="The one device to tune for.")] = None,
    max_error: Annotated[float, Option(metavar="E", help="The largest relative RMS error against Keras.")] = 0.05,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="No search step starts after this long.")] = 600,
    delegates: Annotated[
        list[str] | None, Option("--delegate", metavar="D", help="Delegates to try. Default: all of the device's.")
    ] = None,
    threads: Annotated[list[int] | None, Option(metavar="N", help="Thread counts to try. Default: 1, 2 and 4.")] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Timed runs of each trial. Default: 50.")] = None,
    calibration: options.Calibration = None,
    input_shape: options.InputShape = None,
    pixel_scale: options.PixelScale = None,
    labels: options.Labels = None,
    metric: options.Metric = None,
    custom_objects: options.CustomObjects = None,
    allow_code: options.AllowCode = False,
    io_type: options.IoType = "float",
    keep_float: options.KeepFloat = None,
    affinity: options.Affinity = None,
    layers: options.Layers = None,
    runner: options.Runner = None,
    benchmark_binary: options.BenchmarkBinary = None,
    cool_down: options.CoolDown = None,
    config: options.ConfigFile = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Find a device's fastest file within an error budget."""
    options.finish(options.call(deploytool.tune, locals()), as_json)
