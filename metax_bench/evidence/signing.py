"""The author's Ed25519 key, and signatures in OpenSSH's SSHSIG form."""

import base64
import hashlib
import os
import re
import textwrap
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from filelock import FileLock
from platformdirs import user_config_path

from metax_bench.config.files import read_text
from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError

NAMESPACE = b"metax-bench"
_KEY = re.compile(r"ssh-ed25519\s+[A-Za-z0-9+/]{68}|SHA256:[A-Za-z0-9+/]{43}")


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
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    draft = path.with_name(path.name + ".part")
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(pem)
            path.with_name(path.name + ".pub").write_text(public_line(key) + "\n", "ascii")
            draft.replace(path)


def public_line(key: Ed25519PrivateKey) -> str:
    """The public key as `ssh-ed25519 AAAA…`."""
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def key_fingerprint(line: str) -> str:
    """A public key's short name, as `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(base64.b64decode(line.split()[1])).digest()).decode().rstrip("=")


def trusted_fingerprints(signer: str | Path) -> set[str]:
    """The keys that a reader names: by a public key, its fingerprint, or a file that holds some."""
    text = str(signer) if _KEY.search(str(signer)) or not os.path.isfile(signer) else read_text(Path(signer))  # noqa: PTH113
    if found := _KEY.findall(text):
        return {key if key.startswith("SHA256:") else key_fingerprint(key) for key in found}
    raise SettingsError(
        "--signer names no key. Give the author's public key (ssh-ed25519 AAAA…, in quotes), "
        "its fingerprint (SHA256:…), or a file that holds it.",
        "--signer 没有给出密钥。请提供作者的公钥（ssh-ed25519 AAAA…，加引号）、其指纹（SHA256:…），或含有它的文件。",
    )


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)


_SCOPE = _strings(NAMESPACE, b"", b"sha512")


def _signed_data(message: bytes) -> bytes:
    return b"SSHSIG" + _SCOPE + _strings(hashlib.sha512(message).digest())


def _armoured(key: Ed25519PublicKey, signature: bytes) -> bytes:
    signer = _strings(b"ssh-ed25519", key.public_bytes_raw())
    blob = b"SSHSIG" + (1).to_bytes(4) + _strings(signer) + _SCOPE + _strings(_strings(b"ssh-ed25519", signature))
    body = textwrap.fill(base64.b64encode(blob).decode(), 70)
    return f"-----BEGIN SSH SIGNATURE-----\n{body}\n-----END SSH SIGNATURE-----\n".encode()


def sign(key: Ed25519PrivateKey, message: bytes) -> bytes:
    return _armoured(key.public_key(), key.sign(_signed_data(message)))


def is_signed(message: bytes, armoured: bytes, signer: str) -> bool:
    """Whether a signature file is, to the byte, this public key's signature of the message."""
    try:
        key = serialization.load_ssh_public_key(signer.encode())
        if not isinstance(key, Ed25519PublicKey):
            return False
        signature = base64.b64decode(b"".join(armoured.splitlines()[1:-1]))[-64:]
        key.verify(signature, _signed_data(message))
    except (ValueError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return armoured == _armoured(key, signature)
