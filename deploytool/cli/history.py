"""deploytool history"""

from pathlib import Path
from typing import Annotated

import typer

from deploytool.cli import options


def command(
    results: Annotated[
        list[Path] | None, typer.Argument(metavar="[RESULT]...", help="Results to add first: files or folders.")
    ] = None,
    store: Annotated[Path, typer.Option(metavar="FILE", help="The history.")] = Path("deploytool-history.db"),
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Chart only this branch.")] = None,
    threshold: Annotated[float, typer.Option(metavar="PERCENT", help="The smallest step to mark.")] = 5,
    commits: Annotated[
        list[str] | None,
        typer.Option("--restore", metavar="COMMIT", help="Write out this commit's results and report. Repeatable."),
    ] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Keep results by commit, chart their trends and mark the steps."""
    from deploytool.api.history import history, restore
    from deploytool.api.report import report
    from deploytool.errors import InputError
    from deploytool.reports.terminal import show
    from deploytool.reports.trends import show_history

    if not commits:
        drawn = history(results or [], store=store, branch=branch, threshold=threshold, out=out)
        (options.print_json if as_json else show_history)(drawn)
    elif results:
        raise InputError("--restore only reads the history. Add the results with a command of their own.")
    else:
        (options.print_json if as_json else show)(report(restore(commits, store=store), out=out, overwrite=overwrite))
