"""A relay in front of a phone that reads ADB's packets, to act at an exact moment or to demand a key."""

import socket
import struct
import threading
from contextlib import suppress

HEADER = struct.Struct("<4s5I")


def receive(stream):
    """The next packet, as (command, first argument, payload, all its bytes)."""
    header = stream.read(HEADER.size)
    if len(header) < HEADER.size:
        raise ConnectionError
    command, argument, _, length, _, _ = HEADER.unpack(header)
    payload = stream.read(length)
    return command, argument, payload, header + payload


def packet(command, argument, payload=b""):
    magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
    return HEADER.pack(command, argument, 0, len(payload), sum(payload), magic) + payload


class Cable:
    """`watch(towards_phone, payload)` sees each write, and may return an action to run when half of it has passed.

    `gate(stream)` may talk to the host after its greeting, before the phone hears of it.
    """

    def __init__(self, port, phone, watch=None, gate=None):
        self.address, self._phone, self._watch, self._gate = f"127.0.0.1:{port}", phone, watch, gate
        self._listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=self._listener.accept()[:1], daemon=True).start()

    def _join(self, host):
        with suppress(OSError), host, socket.create_connection(("127.0.0.1", self._phone.port)) as phone:
            for end in (host, phone):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._gate:
                with host.makefile("rwb") as stream:
                    greeting = receive(stream)[3]
                    self._gate(stream)
                phone.sendall(greeting)
            (back := threading.Thread(target=self._pump, args=(phone, host, False), daemon=True)).start()
            self._pump(host, phone, True)
            back.join()

    def _pump(self, source, target, towards_phone):
        with suppress(OSError), source.makefile("rb") as stream:
            while True:
                command, _, payload, whole = receive(stream)
                if command == b"WRTE" and self._watch and (action := self._watch(towards_phone, payload)):
                    middle = len(whole) - len(payload) // 2
                    target.sendall(whole[:middle])
                    if action():  # the phone's end of the wire is gone, and the rest with it
                        break
                    whole = whole[middle:]
                target.sendall(whole)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
