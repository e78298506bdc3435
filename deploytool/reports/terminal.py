"""A result in the terminal."""

from deploytool.progress import printable
from deploytool.results.format import Result


def show(result: Result) -> None:
    for run in result.runs:
        print(printable(f"{run.model} {run.variant} on {run.device.name}: {run.error or run.latency_ms}"))
