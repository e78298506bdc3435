"""What the scheduler needs from any device."""

from contextlib import AbstractContextManager
from typing import Protocol

from deploytool.results.format import Conditions, DeviceInfo


class Device(Protocol):
    info: DeviceInfo

    def lock(self) -> AbstractContextManager[object]:
        """Keep other processes and users off the device. A crash releases it."""

    def conditions(self) -> Conditions: ...

    def recover(self) -> None:
        """After a TransientError, wait a bounded time for the device to answer again, or raise DeviceError."""

    def close(self) -> None: ...
