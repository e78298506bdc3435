"""Every file that is drawn from a result."""

from html import escape
from pathlib import Path

from deploytool.outputs import write_atomic
from deploytool.results.format import Result


def write_reports(result: Result, folder: Path) -> None:
    rows = "".join(f"<li>{escape(f'{run.model} {run.variant}: {run.latency_ms}')}" for run in result.runs)
    write_atomic(folder / "report.html", f"<!doctype html><meta charset=utf-8><ul>{rows}</ul>")
