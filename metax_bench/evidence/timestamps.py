"""RFC 3161 tokens: an authority's signed word that a file existed by a certain time."""

import ssl
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench.config.files import read_text
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import sha256, timestamp

if TYPE_CHECKING:  # few runs are stamped, and the others need not wait for these libraries
    from cryptography import x509

TIMEOUT_S = 20


class Stamp(msgspec.Struct, kw_only=True):
    """A time-stamp token. Its time counts only if it is `trusted`: signed under a root that the reader named."""

    file: str
    time: str
    authority: str
    trusted: bool


def request_token(authority: str, content: bytes) -> bytes:
    """Have the authority at this URL stamp some content. It is sent only the content's SHA-256."""
    import httpx2
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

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
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, EvidenceError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise SettingsError(f"The time-stamp authority gave no token: {cause}. Check the URL of --timestamp.") from None
    return response.content


def read_roots(path: Path) -> list["x509.Certificate"]:
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificates(read_text(path).encode())
    except ValueError:
        raise SettingsError(
            f"{path} holds no certificate. Give the authority's root certificate as PEM.",
            f"{path} 中没有证书。请提供该机构 PEM 格式的根证书。",
        ) from None


def _in_der_order(token: bytes) -> bytes:
    """Some authorities list their certificates as a chain, which our parser refuses. No signature covers the order."""
    from asn1crypto import cms, tsp

    listed = tsp.TimeStampResp.load(token)["time_stamp_token"]["content"]["certificates"]
    if not isinstance(listed, cms.CertificateSet):
        return token
    return token.replace(listed.contents, b"".join(sorted(certificate.dump() for certificate in listed)), 1)


def read_token(name: str, token: bytes, content: bytes, roots: list["x509.Certificate"] | None = None) -> Stamp:
    """What a token says of a file, or EvidenceError. Without roots, nothing shows who signed it."""
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    try:
        response = decode_timestamp_response(_in_der_order(token))
        info, (signer,) = response.tst_info, response.signed_data.signer_infos
        time, authority = timestamp(info.gen_time.timestamp()), signer.issuer.rfc4514_string()
    except (ValueError, KeyError, TypeError):
        raise EvidenceError("It is not an RFC 3161 token.", "它不是 RFC 3161 时间戳。") from None
    if info.message_imprint.message.hex() != sha256(content):
        raise EvidenceError("The token is for other content.", "该时间戳对应的是别的内容。")
    if roots:
        try:
            VerifierBuilder(roots=roots).build().verify_message(response, content)
        except (VerificationError, ValueError):
            raise EvidenceError(
                "The token is not signed under the root that was given.", "该时间戳不是由所给的根证书签发的。"
            ) from None
    return Stamp(file=name, time=time, authority=authority, trusted=bool(roots))
