"""Build the Android and iOS apps, and install them on phones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deploytool.apps.commands import build, install, install_on

__all__ = ["build", "install", "install_on"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("deploytool.apps.commands"), name)
    raise AttributeError(f"module 'deploytool.apps' has no attribute {name!r}")
