"""iPhones and iPads: find them, and hold one as a device."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from deploytool.errors import DeviceError
from deploytool.hardware.ios_tools import Devicectl, Listed, Pymobiledevice3, Tool
from deploytool.hardware.locks import device_lock
from deploytool.results.format import Conditions

RECOVERY_S = 60


class IPhone:
    """iOS tells only apps how hot it is, so whoever runs an app here sets `sensor`."""

    def __init__(self, tool: Tool, listed: Listed) -> None:
        self.tool = tool
        self.info = listed.info
        self.problem = listed.problem
        self.sensor: Callable[[], Conditions] | None = None
        self._locked = False

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Re-entrant, as the app may be installed in the middle of a run."""
        with ExitStack() as held:
            if not self._locked:
                held.enter_context(device_lock(self.info.id))
                held.callback(setattr, self, "_locked", False)
                self._locked = True
            yield

    def conditions(self) -> Conditions:
        return self.sensor() if self.sensor else Conditions(at=time.time())

    def is_attached(self) -> bool:
        return any(listed.info.id == self.info.id and not listed.problem for listed in _phones(self.tool))

    def recover(self) -> None:
        deadline = time.monotonic() + RECOVERY_S
        while not self.is_attached():
            if time.monotonic() > deadline:
                raise DeviceError(f"{self.info.name} ({self.info.id}) did not come back. Check its cable.")
            time.sleep(2)

    def close(self) -> None:
        """No connection outlives a call."""


def installed_tools() -> list[Tool]:
    tools: list[Tool] = [Devicectl(), Pymobiledevice3()]
    return [tool for tool in tools if shutil.which(tool.program)]


def _phones(tool: Tool) -> list[Listed]:
    """A Mac without Xcode has xcrun all the same, and Linux runs usbmuxd only while a phone is plugged in."""
    with suppress(DeviceError):
        return tool.phones()
    return []


def list_iphones() -> list[IPhone]:
    """Each phone once, through the first tool that can use it. One that none can use has a `problem`."""
    found = [IPhone(tool, listed) for tool in installed_tools() for listed in _phones(tool)]
    phones: dict[str, IPhone] = {}
    for phone in sorted(found, key=lambda phone: phone.problem is not None):
        phones.setdefault(phone.info.id, phone)
    # devicectl lists iOS 16 and older with no model and under an id of its own.
    served_elsewhere = any(isinstance(phone.tool, Pymobiledevice3) for phone in phones.values())
    return [phone for phone in phones.values() if phone.info.model_code or not served_elsewhere]
