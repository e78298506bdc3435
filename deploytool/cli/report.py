"""deploytool report"""

from pathlib import Path
from typing import Annotated

import typer

from deploytool.cli import options


def command(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT...", help="result.json files, or folders with any number below them."),
    ],
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    gate: Annotated[bool, typer.Option("--gate", help="Exit with the results' worst verdict, not with 0.")] = False,
    as_json: options.Json = False,
) -> None:
    """Draw stored results again, merging several into one report."""
    from deploytool.api.report import report
    from deploytool.reports.terminal import show
    from deploytool.results.merge import exit_code

    result = report(results, out=out, overwrite=overwrite)
    (options.print_json if as_json else show)(result)
    raise typer.Exit(exit_code(result) if gate else 0)
