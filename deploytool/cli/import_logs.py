"""deploytool import"""

from pathlib import Path
from typing import Annotated

import typer

from deploytool.cli import options


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="What benchmark_model printed; logcat will do.")],
    model: Annotated[
        Path | None, typer.Option(metavar="FILE.tflite", help="The file that was run, to map rows to layers.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE.pb", help="The run's --op_profiling_output_file: proto, CSV or text.")
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="What to call the device in the report.")] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Make a result and a report from logs of benchmark_model that were produced elsewhere."""
    from deploytool.api.import_logs import import_logs

    options.finish(
        import_logs(logs, model=model, profile=profile, device=device, out=out, overwrite=overwrite), as_json
    )
