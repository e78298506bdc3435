"""The CI examples must use commands, options and settings that exist."""

import re
import shlex
from importlib import import_module

import pytest
import typer

from deploytool.cli import COMMANDS
from deploytool.config import load_config
from tests.support import ROOT

EXAMPLES = ROOT / "docs" / "examples"


@pytest.mark.parametrize("name", ["github-actions.yml", "gitlab-ci.yml"])
def test_each_command_parses(name):
    lines = re.findall(r"^ +(?:run: |- )?deploytool (.*)", (EXAMPLES / name).read_text("utf-8"), re.MULTILINE)
    parsed = {}
    for command, *arguments in map(shlex.split, lines):
        app = typer.Typer()
        app.command()(import_module(f"deploytool.cli.{COMMANDS[command]}").command)
        parsed[command] = typer.main.get_command(app).make_context(command, arguments).params
    assert parsed.keys() == {"bench", "compare", "report", "history"}
    assert parsed["bench"]["suite"] in load_config(EXAMPLES / "deploytool.toml").suites
