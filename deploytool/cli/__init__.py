"""The command line: parse, call the library, print. Modules here import nothing heavy at the top."""

import signal
import sys
from importlib import import_module

import typer

from deploytool.errors import DeployError, Exit
from deploytool.progress import say

# Each is a module here with a `command`: a function, or a Typer for a group of commands.
COMMANDS = {
    "bench": "bench",
    "convert": "convert",
    "compare": "compare",
    "tune": "tune",
    "import": "import_logs",
    "report": "report",
    "history": "history",
    "devices": "devices",
    "doctor": "doctor",
    "farm": "farm",
    "selection": "selection",
    "app": "app",
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("deploytool"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version and exit."),
) -> None:
    """Convert a Keras model to TFLite and see how it runs on phones, layer by layer."""


def _build(names: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in names:
        command = import_module(f"deploytool.cli.{COMMANDS[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled CI job keeps its results, as Ctrl-C does
    try:
        _build([name for name in sys.argv[1:2] if name in COMMANDS] or list(COMMANDS))(prog_name="deploytool")
    except DeployError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"Error: {error}")
        sys.exit(Exit.BAD_INPUT)
