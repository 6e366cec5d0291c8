"""RFC 3161 tokens: an authority's signed word that a file existed by a certain time."""

import ssl
from pathlib import Path

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimestampRequestBuilder,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from metax_bench.config.files import read_text
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import sha256, timestamp
from metax_bench.verify.results import Stamp

TIMEOUT_S = 20


def request_token(authority: str, content: bytes) -> bytes:
    """Have the authority at this URL stamp some content. It is sent only the content's SHA-256."""
    import httpx2

    query = TimestampRequestBuilder(content, HashAlgorithm.SHA256).build().as_bytes()
    try:
        response = httpx2.post(
            authority,
            content=query,
            headers={"Content-Type": "application/timestamp-query"},
            timeout=TIMEOUT_S,
            verify=ssl.create_default_context(),
            trust_env=False,
        )
        if response.status_code != 200:
            raise ValueError(f"It answered with HTTP {response.status_code}.")
        read_token("", response.content, content)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise SettingsError(f"The time-stamp authority gave no token: {cause}. Check the URL of --timestamp.") from None
    return response.content


def read_roots(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(read_text(path).encode())
    except ValueError:
        raise SettingsError(f"{path} holds no certificate. Give the authority's root certificate as PEM.") from None


def read_token(name: str, token: bytes, content: bytes, roots: list[x509.Certificate] | None = None) -> Stamp:
    """What a token says of a file, or ValueError. Without roots, nothing shows who signed it."""
    try:
        response = decode_timestamp_response(token)
        info, (signer,) = response.tst_info, response.signed_data.signer_infos
        time, authority = timestamp(info.gen_time.timestamp()), signer.issuer.rfc4514_string()
    except (ValueError, KeyError, TypeError):
        raise ValueError("It is not an RFC 3161 token.") from None
    if info.message_imprint.message.hex() != sha256(content):
        raise ValueError("The token is for other content.")
    if roots:
        try:
            VerifierBuilder(roots=roots).build().verify_message(response, content)
        except (VerificationError, ValueError):
            raise ValueError("The token is not signed under the root that was given.") from None
    return Stamp(file=name, time=time, authority=authority, trusted=bool(roots))
