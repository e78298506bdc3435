"""Authorisation. Debian's adbd asks for no key, so the cable asks in its place."""

import base64
import os
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

from deploytool import DeviceError, InputError
from deploytool.config import AndroidConfig, Config
from deploytool.hardware.discovery import find_devices
from tests.phone.cable import Cable, packet, receive

TOKEN, SIGNATURE, PUBLIC_KEY = 1, 2, 3


class Guard:
    """Lets in a host that signs with `trusted`. Keeps the public key that any other host offers."""

    trusted = offered = None

    def __call__(self, stream):
        while True:
            stream.write(packet(b"AUTH", TOKEN, token := os.urandom(20)))
            stream.flush()
            _, kind, payload, _ = receive(stream)
            if kind == PUBLIC_KEY:
                modulus = base64.b64decode(payload.split()[0])[8:264]
                self.offered = rsa.RSAPublicNumbers(65537, int.from_bytes(modulus, "little")).public_key()
                receive(stream)  # nobody taps "Allow"
            try:
                if self.trusted:
                    return self.trusted.verify(payload, token, padding.PKCS1v15(), utils.Prehashed(hashes.SHA1()))
            except InvalidSignature:
                continue


def test_the_users_key(lab, monkeypatch):
    phone, guard = lab.phone(), Guard()
    with Cable(lab.port(), phone, gate=guard) as cable:
        with monkeypatch.context() as patch:
            patch.setenv("DEPLOYTOOL_ADB_TIMEOUT", "2")
            with pytest.raises(DeviceError, match=r"unauthorized\. Unlock the phone"):
                find_devices([cable.address], Config())
        key = lab.folder / ".android/adbkey"
        assert key.stat().st_mode & 0o077 == 0

        guard.trusted = guard.offered
        assert find_devices([cable.address], Config())[0].info.id == phone.serial
        key.rename("ci.adb_key")
        assert find_devices([cable.address], Config(android=AndroidConfig(adb_key="ci.adb_key")))
        monkeypatch.setenv("ADB_VENDOR_KEYS", str(Path.cwd()))
        assert find_devices([cable.address], Config())

        Path("wrong").write_text("ssh-rsa AAAA")
        with pytest.raises(InputError, match="not an unencrypted RSA private key"):
            find_devices([cable.address], Config(android=AndroidConfig(adb_key="wrong")))


def test_an_unauthorised_phone_behind_the_server(lab):
    with Cable(lab.port(), lab.phone(), gate=Guard()) as cable:
        lab.server()
        with pytest.raises(DeviceError, match=r"unauthorized\. Unlock the phone"):
            find_devices([cable.address], Config())


def test_wireless_debugging_needs_the_server(lab):
    def demand_tls(stream):
        stream.write(packet(b"STLS", 0x01000000))
        stream.flush()
        receive(stream)

    with Cable(lab.port(), lab.phone(), gate=demand_tls) as cable, pytest.raises(DeviceError, match="adb pair"):
        find_devices([cable.address], Config())
