"""Phones reached with no adb server, over TCP or USB, through adb-shell."""

import socket
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deploytool.hardware.adb import usb  # first: it keeps adb-shell importable where libusb cannot start

# isort: split
import usb1
from adb_shell import exceptions
from adb_shell.adb_device import AdbDevice
from adb_shell.transport.base_transport import BaseTransport

from deploytool.hardware.adb.keys import Key
from deploytool.hardware.adb.transport import Refused, Unreachable, silence_s

_REFUSALS = (exceptions.AdbCommandFailureException, exceptions.PushFailedError)
_LOSSES = (
    exceptions.AdbConnectionError,
    exceptions.AdbTimeoutError,
    exceptions.InvalidChecksumError,
    exceptions.InvalidCommandError,
    exceptions.InvalidResponseError,
    exceptions.UsbReadFailedError,
    exceptions.UsbWriteFailedError,
)


class _Socket(BaseTransport):
    """The library's own TCP transport drops what a short write leaves over, and spins on a closed socket."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._socket: Any = None

    def connect(self, transport_timeout_s: float) -> None:
        self._socket = socket.create_connection(self._address, transport_timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def bulk_read(self, numbytes: int, transport_timeout_s: float) -> bytes:
        if not (data := self._socket.recv(min(numbytes, 2**20))):
            raise ConnectionError("the connection closed")
        return bytes(data)

    def bulk_write(self, data: bytes, transport_timeout_s: float) -> int:
        self._socket.sendall(data)
        return len(data)

    def close(self) -> None:
        if self._socket:
            self._socket.close()


class DirectTransport:
    def __init__(self, address: str, wire: Callable[[], BaseTransport], keys: list[Key]) -> None:
        self.address = address
        self._wire, self._keys = wire, keys
        self._device: AdbDevice | None = None

    @classmethod
    def over_tcp(cls, address: str, host: str, port: int, keys: list[Key]) -> DirectTransport:
        return cls(address, lambda: _Socket((host, port)), keys)

    @classmethod
    def over_usb(cls, port: usb.Port, keys: list[Key]) -> DirectTransport:
        return cls(port.serial, port.wire, keys)

    def _connect(self) -> AdbDevice:
        asked: list[object] = []
        self._device = AdbDevice(self._wire(), silence_s())
        try:
            self._device.connect(self._keys, None, silence_s(), silence_s(), auth_callback=asked.append)
        except (OSError, *_LOSSES) as error:
            if asked:
                raise Unreachable("unauthorized") from error
            if "STLS" in str(error):
                raise Unreachable("needs pairing") from error
            raise
        except usb1.USBError as error:
            raise Unreachable(usb.state_after(error)) from error
        return self._device

    @contextmanager
    def _session(self) -> Iterator[AdbDevice]:
        """After any failure the streams are out of step, so the connection goes."""
        try:
            yield self._device or self._connect()
        except Exception as error:
            self.close()
            if isinstance(error, _REFUSALS):
                words = error.args[0]
                raise Refused(words if isinstance(words, str) else words.decode(errors="replace")) from error
            if isinstance(error, _LOSSES):
                raise ConnectionError("it stopped answering") from error
            raise

    def stream(self, command: str) -> Generator[bytes]:
        with self._session() as device:
            yield from device.streaming_shell(command, read_timeout_s=silence_s(), decode=False)

    def push(self, local: Path, remote: str, mode: int) -> None:
        with self._session() as device:
            device.push(str(local), remote, 0o100000 | mode, read_timeout_s=silence_s())

    def pull(self, remote: str, local: Path) -> None:
        with self._session() as device:
            device.pull(remote, str(local), read_timeout_s=silence_s())

    def reconnect(self) -> None:
        self.close()
        with self._session():
            pass

    def close(self) -> None:
        if self._device:
            self._device.close()
        self._device = None
