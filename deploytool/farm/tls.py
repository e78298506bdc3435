"""Mutual TLS for every connection. Whoever a farm accepts can run any code on its agents."""

import ipaddress
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed.security import Security
from filelock import FileLock

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir

AUTHORITY, MEMBER = "ca.pem", "member.pem"
DEFAULT_ADDRESS, DEFAULT_PORT = "127.0.0.1:8786", 8786


def certificates(out: PathLike, *, days: int = 825) -> Path:
    """Write a farm's certificates. Copy the folder to the scheduler, each agent and each client, and keep it secret."""
    if not 1 <= days <= 36500:
        raise InputError(f"--days must be from 1 to 36,500, not {days}.")
    folder = output_dir(out, "certificates", protect=(AUTHORITY, MEMBER))
    authority_key, member_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, issuer = datetime.now(UTC), x509.Name.from_rfc4514_string("CN=deploytool farm authority")

    def issue(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> bytes:
        is_authority = key is authority_key
        usage = x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False)
        return (
            x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False
            )
            .sign(authority_key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    secret = member_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    # The authority's key is not kept, so no other certificate can ever join this farm.
    (folder / AUTHORITY).write_bytes(issue(issuer, authority_key))
    with os.fdopen(os.open(folder / MEMBER, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(secret + issue(x509.Name.from_rfc4514_string("CN=deploytool farm member"), member_key))
    return folder


def endpoint(address: str, tls: PathLike | None) -> tuple[str, Security]:
    """The Dask address for HOST[:PORT], and its credentials. On loopback these default to the user's own."""
    try:
        parts = urlsplit(f"tls://{address.strip().rpartition('://')[2]}")
        host, port = parts.hostname or "", DEFAULT_PORT if parts.port is None else parts.port
    except ValueError as error:
        raise InputError(f"The farm address {address!r} is not HOST:PORT.") from error
    if tls is None and not _is_loopback(host):
        raise InputError(
            f"{address} is not a loopback address, so the farm needs certificates. "
            "Make them with `deploytool farm certificates DIR`, and pass --tls DIR."
        )
    folder = _own_certificates() if tls is None else Path(tls).expanduser()
    files = {f"tls_{role}_cert": str(folder / MEMBER) for role in ("scheduler", "worker", "client")}
    security = Security(require_encryption=True, tls_ca_file=str(folder / AUTHORITY), **files)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(
            f"--tls {folder} must hold {AUTHORITY} and {MEMBER} from `deploytool farm certificates`: {error}"
        ) from error
    return f"tls://{f'[{host}]' if ':' in host else host}:{port}", security


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _own_certificates() -> Path:
    """Without these, any user of this computer could run code as the agent's user."""
    folder = platformdirs.user_config_path("deploytool", ensure_exists=True) / "farm"
    with FileLock(folder.with_suffix(".lock")):
        return folder if (folder / MEMBER).exists() else certificates(folder, days=36500)
