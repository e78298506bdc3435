"""Phones on many hosts: a Dask scheduler, and on each host an agent with one worker per phone."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from deploytool.errors import InputError

if TYPE_CHECKING:
    from deploytool.farm.client import devices
    from deploytool.farm.serving import agent, scheduler
    from deploytool.farm.tls import certificates

__all__ = ["agent", "certificates", "devices", "scheduler"]
_MODULES = {"agent": "serving", "scheduler": "serving", "certificates": "tls", "devices": "client"}

if find_spec("distributed") is None:
    raise InputError("The farm needs Dask. Install deploytool again with its extra, as in: pip install '.[farm]'")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"deploytool.farm.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'deploytool.farm' has no attribute {name!r}")
