"""Phones on this computer's USB ports, as libusb sees them."""

import sys
from dataclasses import dataclass
from typing import Any

import usb1

try:
    from adb_shell.transport.usb_transport import UsbTransport
except OSError, usb1.USBError:  # libusb is not installed, or cannot start, as in a container
    UsbTransport = None
    sys.modules["adb_shell.transport.usb_transport"] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Port:
    serial: str
    path: tuple[int, ...]

    def wire(self) -> Any:
        for transport in UsbTransport.find_all_adb_devices():
            if tuple(transport.port_path) == self.path:
                return transport
        raise ConnectionError("it is unplugged")


def available() -> bool:
    return UsbTransport is not None


def ports() -> list[Port]:
    found = []
    for transport in UsbTransport.find_all_adb_devices() if available() else ():
        path = tuple(transport.port_path)
        try:
            serial = transport.serial_number
        except usb1.USBError:  # connecting will fail too, and say why
            serial = None
        found.append(Port(serial or "usb:" + "-".join(map(str, path)), path))
    return found


def state_after(error: Exception) -> str:
    if isinstance(error, usb1.USBErrorBusy):
        return "claimed"
    return "no permissions" if isinstance(error, usb1.USBErrorAccess) else "offline"
