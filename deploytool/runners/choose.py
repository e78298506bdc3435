"""The runner for a device. Each is imported only when it is needed."""

from collections.abc import Callable, Sequence
from pathlib import Path

from deploytool.config import Config
from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.device import Device
from deploytool.hardware.discovery import matches
from deploytool.progress import say
from deploytool.runners.runner import Runner, Settings

Install = Callable[[Device], None]


def start_runner(
    device: Device,
    settings: Sequence[Settings],
    config: Config,
    *,
    choice: str | None = None,
    binary: Path | None = None,
    install: Install | None = None,
) -> tuple[Runner, str]:
    """A runner that has shown that it starts, and its version. `install` puts the app on a phone that lacks it."""
    runner: Runner
    if device.info.kind == "host":
        from deploytool.runners.host import HostRunner

        runner = HostRunner()
        return runner, runner.prepare(settings)

    from deploytool.hardware.android import AndroidDevice
    from deploytool.runners.app import AppRunner
    from deploytool.runners.benchmark_model.runner import BenchmarkModelRunner, BinaryUnusable

    configured = (table.runner for name, table in config.devices.items() if matches(name, device.info, config))
    choice = choice or ("benchmark_model" if binary else next(filter(None, configured), None))
    app = AppRunner(device, install)
    if choice == "app" or not isinstance(device, AndroidDevice):
        return app, app.prepare(settings)
    runner = BenchmarkModelRunner(device, binary, config)
    try:
        return runner, runner.prepare(settings)
    except BinaryUnusable as unusable:
        if choice:
            raise
        say(f"{device.info.name} cannot start benchmark_model, so deploytool's app will time the model.")
        try:
            return app, app.prepare(settings)
        except TransientError:
            raise
        except DeviceError as error:
            raise DeviceError(f"{unusable}\nThe app could not stand in: {error}") from error
