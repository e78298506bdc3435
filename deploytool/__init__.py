"""Convert Keras models to TFLite and measure them on phones. Each command is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deploytool.errors import DeployError, DeviceError, InputError

if TYPE_CHECKING:
    from deploytool.api.bench import bench
    from deploytool.api.compare import compare
    from deploytool.api.convert import convert
    from deploytool.api.dataframe import dataframe
    from deploytool.api.devices import devices
    from deploytool.api.doctor import doctor
    from deploytool.api.history import history
    from deploytool.api.import_logs import import_logs
    from deploytool.api.quantization_aware import quantization_aware
    from deploytool.api.report import report
    from deploytool.api.tune import tune

__all__ = [
    "DeployError",
    "DeviceError",
    "InputError",
    "bench",
    "compare",
    "convert",
    "dataframe",
    "devices",
    "doctor",
    "history",
    "import_logs",
    "quantization_aware",
    "report",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Load a command's module on first use, so that each command pays only for its own imports."""
    if name in __all__:
        return getattr(import_module(f"deploytool.api.{name}"), name)
    if name in ("apps", "farm", "selection"):
        return import_module(f"deploytool.{name}")
    raise AttributeError(f"module 'deploytool' has no attribute {name!r}")
