"""Phones behind an adb server, local or remote, through pure-python-adb. The server is started but never killed."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ppadb.connection import Connection
from ppadb.sync import Sync

from deploytool.config import Config
from deploytool.errors import InputError
from deploytool.hardware.adb.transport import Refused, silence_s, split_address

_LISTING = re.compile(
    r"(.+?)\s+(device|offline|unauthorized|authorizing|connecting|no permissions|bootloader|recovery|rescue|sideload"
    r"|host|detached|unknown)(?=\s|$)(.*)"
)
_starting = threading.Lock()


@dataclass(frozen=True)
class Listed:
    """A line of `adb devices -l`."""

    serial: str
    state: str
    usb: str | None = None
    model: str | None = None
    transport_id: str | None = None


def parse_listing(text: str) -> list[Listed]:
    listed = []
    for line in text.splitlines():
        if found := _LISTING.fullmatch(line):
            tags = dict(re.findall(r" (usb|model|transport_id):(\S+)", found[3]))
            listed.append(Listed(found[1], found[2], **tags))
    return listed


def adb_program() -> str | None:
    sdks = [os.environ.get("ANDROID_HOME"), os.environ.get("ANDROID_SDK_ROOT")]
    sdks += [
        str(Path.home() / studio) for studio in ("Android/Sdk", "Library/Android/sdk", "AppData/Local/Android/Sdk")
    ]
    folders = [os.environ.get("PATH", os.defpath), *(str(Path(sdk, "platform-tools")) for sdk in sdks if sdk)]
    return shutil.which("adb", path=os.pathsep.join(folders))


class _Connection(Connection):
    """The library's own assumes whole reads and writes, and loops for ever on a closed socket."""

    def connect(self) -> None:
        self.socket = socket.create_connection((self.host, self.port), self.timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self, length: int = 0) -> bytes:
        data = b""
        while len(data) < length:
            if not (part := self.socket.recv(length - len(data))):
                raise ConnectionError("the connection closed")
            data += part
        return data

    def _send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, request: str) -> None:
        self._send(b"%04x%s" % (len(request.encode()), request.encode()))
        if self.read(4) != b"OKAY":
            raise ConnectionError(self.receive())

    def receive(self) -> str:
        if not re.fullmatch(rb"[0-9A-Fa-f]{4}", length := self.read(4)):
            raise ConnectionError("the answer is not an adb server's")
        return self.read(int(length, 16)).decode(errors="replace")

    def _check_status(self) -> None:
        """The end of a push."""
        status, length = self.read(4), int.from_bytes(self.read(4), "little")
        if status != b"OKAY":
            raise Refused(self.read(min(length, 1024)).decode(errors="replace"))


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    chosen: bool  # by the user, so its absence is an error

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def open(self, *requests: str) -> _Connection:
        connection = _Connection(self.host, self.port, silence_s())
        try:
            connection.connect()
            for request in requests:
                connection.send(request)
        except BaseException:
            connection.close()
            raise
        return connection

    def ask(self, request: str) -> str:
        with self.open(request) as connection:
            return str(connection.receive())

    def listing(self) -> list[Listed]:
        return parse_listing(self.ask("host:devices-l"))

    def attach(self, address: str) -> bool:
        """Connect to IP:PORT unless the server has it already. Return whether that was needed."""
        states = [listed.state for listed in self.listing() if listed.serial == address]
        if states in (["offline"], ["connecting"]):  # the server would retry by itself, but only every ten seconds
            with suppress(ConnectionError):  # another client may have just done so
                self.ask(f"host:disconnect:{address}")
        elif states:
            return False
        self.ask(f"host:connect:{address}")
        return True

    def running(self) -> bool:
        try:
            self.ask("host:version")
        except ConnectionRefusedError:
            return False
        return True

    def start(self) -> bool:
        """False where the server is remote or adb is not installed."""
        if self.host not in ("127.0.0.1", "localhost", "::1") or not (adb := adb_program()):
            return False
        elsewhere = ("ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS")
        with _starting, suppress(subprocess.TimeoutExpired):
            # `start-server` kills a running server of another version, so look once more first.
            if not self.running():
                subprocess.run(
                    [adb, "-P", str(self.port), "start-server"],
                    env={name: value for name, value in os.environ.items() if name not in elsewhere},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,  # the server would inherit a pipe, and hold it open
                    stderr=subprocess.DEVNULL,
                    start_new_session=sys.platform != "win32",
                    timeout=max(silence_s(), 20),
                )
        return self.running()


def configured_server(config: Config) -> Server | None:
    """deploytool's settings come first, then adb's own variables. None: the user wants no server."""
    env = os.environ.get
    for source, text in (
        ("DEPLOYTOOL_ADB_SERVER", env("DEPLOYTOOL_ADB_SERVER")),
        ("android.adb_server", config.android.adb_server),
        ("ADB_SERVER_SOCKET", env("ADB_SERVER_SOCKET")),
    ):
        if text := (text or "").strip():
            return None if text.lower() == "none" else _server_at(text, source)
    host, port = env("ANDROID_ADB_SERVER_ADDRESS"), env("ANDROID_ADB_SERVER_PORT")
    server = _server_at(f"{host or '127.0.0.1'}:{port or 5037}", "ANDROID_ADB_SERVER_ADDRESS and _PORT")
    return Server(server.host, server.port, chosen=bool(host))


def _server_at(text: str, source: str) -> Server:
    plain = text.removeprefix("tcp:")
    if not (address := split_address(f"127.0.0.1:{plain}" if plain.isdigit() else plain)):
        raise InputError(f"{source}: {text!r} is not the address of an adb server. Write it as HOST:PORT.")
    return Server(*address, chosen=True)


class ServerTransport:
    def __init__(self, server: Server, listed: Listed) -> None:
        self.address = listed.serial
        self._server, self._listed = server, listed

    def _open(self, service: str) -> _Connection:
        number = self._listed.transport_id  # tells apart two phones with one serial
        phone = f"host:transport-id:{number}" if number else f"host:transport:{self.address}"
        return self._server.open(phone, service)

    def stream(self, command: str) -> Generator[bytes]:
        with self._open(f"shell:{command}") as connection:
            while data := connection.socket.recv(65536):
                yield data

    def push(self, local: Path, remote: str, mode: int) -> None:
        with self._open("sync:") as connection:
            Sync(connection).push(str(local), remote, mode)

    def pull(self, remote: str, local: Path) -> None:
        with self._open("sync:") as connection:
            if (refusal := Sync(connection).pull(remote, str(local))) is not None:
                raise Refused(refusal)

    def reconnect(self) -> None:
        if not self._server.running():
            self._server.start()
        if split_address(self.address):
            self._server.attach(self.address)
        same = [listed for listed in self._server.listing() if listed.serial == self.address]
        found = max(same, key=lambda listed: listed.usb == self._listed.usb, default=None)
        if not found or found.state != "device":
            raise ConnectionError(f"it is {found.state}" if found else "adb no longer lists it")
        self._listed = found

    def close(self) -> None:
        """Each call has its own connection."""
