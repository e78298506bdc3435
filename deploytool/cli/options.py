"""Options that several commands share, and how a command ends."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from deploytool.results.format import Result

Out = Annotated[Path | None, Option(metavar="DIR", help="Output folder. Default: a new one in deploytool-results/.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run left in --out.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON on stdout.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings. Default: ./deploytool.toml.")]
Devices = Annotated[
    list[str] | None,
    Option("--device", metavar="NAME", help="host, all, a serial, an alias, IP:PORT or words of a name. Repeatable."),
]

Variants = Annotated[
    list[str] | None,
    Option("--variant", metavar="V", help="float, fake-quant, int8 (the default three), fp16 or dynamic. Repeatable."),
]
Calibration = Annotated[Path | None, Option(metavar="PATH", help="Real inputs: .npy, .npz or a folder of images.")]
InputShape = Annotated[
    str | None,
    Option(metavar="SHAPE", help="The size to convert at, as 224x224x3, or 'a=1x8 b=1x4' for several inputs."),
]
PixelScale = Annotated[
    str | None,
    Option(metavar="RANGE", help="What a float input expects of images: 0..1, -1..1, 0..255, torch or caffe."),
]
Labels = Annotated[Path | None, Option(metavar="PATH", help="Labels of the calibration samples, for task accuracy.")]
Metric = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Scores (labels, outputs) in place of top-1.")]
CustomObjects = Annotated[str | None, Option(metavar="MODULE", help="A module or .py file that defines custom layers.")]
AllowCode = Annotated[bool, Option("--allow-code", help="Run code stored in the model, such as Lambda layers.")]
IoType = Annotated[str, Option(metavar="TYPE", help="Inputs and outputs of the int8 file: float, int8 or uint8.")]
KeepFloat = Annotated[list[str] | None, Option(metavar="LAYER", help="A layer that int8 leaves in float. Repeatable.")]
Rewrites = Annotated[bool, Option(help="Rewrite the graph so that it stays inside the delegate.")]

Delegates = Annotated[
    list[str] | None,
    Option("--delegate", metavar="D", help="cpu (XNNPACK; the default), gpu, nnapi or coreml. Repeatable."),
]
Threads = Annotated[list[int] | None, Option(metavar="N", help="CPU threads. Default: 1. Repeatable.")]
Affinity = Annotated[list[str] | None, Option(metavar="CORES", help="Cores to run on, as 4-7, 0,2 or any. Repeatable.")]
Layers = Annotated[
    str | None, Option(metavar="METHOD", help="How to time layers: auto (the default), profiler, slices or none.")
]
Runner = Annotated[str | None, Option(metavar="NAME", help="On Android: benchmark_model (the default) or app.")]
BenchmarkBinary = Annotated[Path | None, Option(metavar="PATH", help="A benchmark_model to use in place of Google's.")]
CoolDown = Annotated[
    float | None, Option(metavar="SECONDS", help="The longest wait for a throttled device to cool. Default: 90.")
]
Resume = Annotated[bool, Option("--resume", help="Keep the finished cells in --out, and measure the rest.")]
Farm = Annotated[str | None, Option(metavar="ADDRESS", help="Use the devices of the farm whose scheduler is here.")]
Tls = Annotated[
    Path | None, Option(metavar="DIR", help="The farm's certificates, from `deploytool farm certificates`.")
]


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value, enc_hook=str)) + b"\n")


def finish(result: Result, as_json: bool) -> None:
    """Print a result, and exit with its code."""
    if as_json:
        print_json(result)
    else:
        from deploytool.reports.terminal import show

        show(result)
    raise typer.Exit(result.exit_code)


def call[T](function: Callable[..., T], parameters: dict[str, object]) -> T:
    """Call a function whose keywords are the command's own parameters."""
    return function(**{name: value for name, value in parameters.items() if name != "as_json"})
