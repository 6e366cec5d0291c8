"""The author's Ed25519 key, and signatures in OpenSSH's SSHSIG form."""

import base64
import hashlib
import os
import textwrap
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from platformdirs import user_config_path

from metax_bench.errors import SettingsError
from metax_bench.settings import variable

NAMESPACE = b"metax-bench"


def signing_key() -> Ed25519PrivateKey:
    """The user's key, made on first use."""
    path = Path(variable("METAX_SIGNING_KEY") or user_config_path("metax-bench") / "signing_key").expanduser()
    try:
        if not path.exists():
            _make_key(path)
        key = serialization.load_ssh_private_key(path.read_bytes(), password=None)
        if not isinstance(key, Ed25519PrivateKey):
            raise TypeError("it is not an Ed25519 key")
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise SettingsError(f"Cannot use the signing key {path}: {error}. METAX_SIGNING_KEY names another.") from None
    return key


def _make_key(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    draft = path.with_name(path.name + ".part")
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(pem)
            draft.replace(path)


def public_line(key: Ed25519PrivateKey) -> str:
    """The public key as `ssh-ed25519 AAAA…`."""
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)


def sign(key: Ed25519PrivateKey, message: bytes) -> bytes:
    scope = _strings(NAMESPACE, b"", b"sha512")
    signature = key.sign(b"SSHSIG" + scope + _strings(hashlib.sha512(message).digest()))
    signer = _strings(b"ssh-ed25519", key.public_key().public_bytes_raw())
    blob = b"SSHSIG" + (1).to_bytes(4) + _strings(signer) + scope + _strings(_strings(b"ssh-ed25519", signature))
    body = textwrap.fill(base64.b64encode(blob).decode(), 70)
    return f"-----BEGIN SSH SIGNATURE-----\n{body}\n-----END SSH SIGNATURE-----\n".encode()
