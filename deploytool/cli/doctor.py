"""deploytool doctor"""

from typing import Annotated

import typer

from deploytool.cli import options


def command(
    update_binary: Annotated[
        bool, typer.Option("--update-binary", help="Download today's benchmark_model, and pin it in place of the old.")
    ] = False,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Say what is missing from the set-up, and how to mend it."""
    from deploytool.api.doctor import doctor
    from deploytool.errors import Exit
    from deploytool.progress import printable

    checks = doctor(update_binary=update_binary, config=config)
    if as_json:
        options.print_json(checks)
    else:
        for check in checks:
            print(printable(f"{check.status:8} {check.subject}: {check.detail}"))
    raise typer.Exit(Exit.MEASUREMENT_FAILED if any(check.status == "problem" for check in checks) else Exit.DONE)
