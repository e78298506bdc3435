"""The user's adb keys, for phones reached with no server. Nothing is read until a phone asks."""

import base64
import os
from pathlib import Path

from deploytool.config import Config
from deploytool.errors import InputError


class Key:
    """The signer that adb-shell expects. Unlike its own, it needs no .pub file."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._path, self._create = path, create

    def Sign(self, token: bytes) -> bytes:
        from cryptography.hazmat.primitives import hashes, serialization
        from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

        try:
            if self._create and not self._path.exists():
                self._generate()
            key = serialization.load_pem_private_key(self._path.read_bytes(), None)
            if not isinstance(key, rsa.RSAPrivateKey):
                raise ValueError("not RSA")
        except (OSError, ValueError, TypeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not an unencrypted RSA private key"
            raise InputError(
                f"Cannot use {self._path} as an adb key: {reason}. `adb keygen FILE` makes one."
            ) from error
        return key.sign(token, padding.PKCS1v15(), utils.Prehashed(hashes.SHA1()))

    def GetPublicKey(self) -> bytes:
        from adb_shell.auth import keygen

        return base64.b64encode(keygen.encode_pubkey(str(self._path))) + keygen.get_user_info().encode()

    def _generate(self) -> None:
        """Where adb would, so that a phone that trusts one trusts both."""
        from tempfile import TemporaryDirectory

        from adb_shell.auth import keygen

        self._path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._path.parent) as private:
            fresh = Path(private, "key")
            keygen.keygen(str(fresh))
            fresh.chmod(0o600)
            if not self._path.exists():
                fresh.replace(self._path)


def user_keys(config: Config) -> list[Key]:
    if config.android.adb_key:
        return [Key(Path(config.android.adb_key))]
    keys = [Key(Path(os.environ.get("ANDROID_USER_HOME") or Path.home() / ".android", "adbkey"), create=True)]
    for entry in filter(None, os.environ.get("ADB_VENDOR_KEYS", "").split(os.pathsep)):
        keys += map(Key, sorted(Path(entry).glob("*.adb_key")) if Path(entry).is_dir() else [Path(entry)])
    return keys
