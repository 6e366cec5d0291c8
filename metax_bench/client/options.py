"""How a target's requests are made, whatever the suite. A flag, a target file and the library all give these."""

import dataclasses
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import msgspec

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError

Api = Literal["chat", "completions", "responses", "messages", "embeddings", "rerank"]
INPUT_ONLY_APIS = ("embeddings", "rerank")

# The log would otherwise name a model, a prompt or a pinning that the server never saw.
_OWN_FIELDS = re.compile(r"model|messages|prompt|input|documents|n|.*failover.*", re.IGNORECASE)


def merge_patch(body: Mapping[str, Any], patch: Mapping[str, Any], keep_nulls: bool = False) -> dict[str, Any]:
    """As RFC 7386 has it: objects merge, and null removes a field."""
    merged = dict(body)
    for name, value in patch.items():
        if isinstance(value, Mapping):
            earlier = merged.get(name)
            merged[name] = merge_patch(earlier if isinstance(earlier, Mapping) else {}, value, keep_nulls)
        elif value is None and not keep_nulls:
            merged.pop(name, None)
        else:
            merged[name] = value
    return merged


@dataclasses.dataclass(kw_only=True)
class RequestOptions(Options):
    api: Api | None = option(None, "The API to call. Default: chat.")
    temperature: float | None = option(None, "The sampling temperature. Default: the server's.", least=0.0)
    system: str = option("", "A system prompt for every call.")
    ignore_eos: bool = option(False, "Ask the server to write until the cap, as vLLM, SGLang and llama.cpp can.")
    no_stream: bool = option(False, "Ask for whole replies, which have no time to the first token.")
    extra_body: str | Mapping[str, Any] | None = option(None, "JSON to merge into each request; null removes a field.")
    header: tuple[str, ...] = option(
        (), "NAME=VALUE or NAME=env:VARIABLE; repeat it. The value is never saved.", secret=True
    )
    batch: int | None = option(None, "Inputs in each call to embeddings or rerank. Default: 1.", least=1)
    cert_sha256: str = option("", "Accept the server's certificate only if it has this digest, whoever signed it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            text = self.extra_body if isinstance(self.extra_body, str) else msgspec.json.encode(self.extra_body)
            self.extra_body = msgspec.json.decode(text, type=dict[str, Any] | None) or None
        except (ValueError, TypeError, RecursionError) as error:
            raise SettingsError(f"""--extra-body needs a JSON object, such as '{{"top_p": 0.9}}': {error}.""") from None
        if own := next(filter(_OWN_FIELDS.fullmatch, self.patch), None):
            raise SettingsError(f"--extra-body cannot set {own}, which the evidence vouches for. Leave it out.")
        if not all(re.fullmatch(r"[\w-]+[=:].*", header, re.DOTALL) for header in self.header):
            raise SettingsError("--header needs NAME=VALUE or NAME=env:VARIABLE.")
        self.cert_sha256 = re.sub(r"^sha256|.*=|:", "", self.cert_sha256.strip().lower())  # also as OpenSSL prints it
        if not re.fullmatch("([0-9a-f]{64})?", self.cert_sha256):
            raise SettingsError("--cert-sha256 needs the certificate's digest: 64 hexadecimal digits.")

    @property
    def patch(self) -> Mapping[str, Any]:
        return self.extra_body if isinstance(self.extra_body, Mapping) else {}

    @property
    def headers(self) -> dict[str, str]:
        """By name, with any `env:` still to be read."""
        return dict(re.split("[=:]", header, maxsplit=1) for header in self.header)

    def given(self) -> dict[str, Any]:
        """The request options that differ from their defaults."""
        fields = dataclasses.fields(RequestOptions)
        return {field.name: value for field in fields if (value := getattr(self, field.name)) != field.default}

    @cached_property
    def of_body(self) -> dict[str, Any]:
        """Those that change what is asked, and so count in comparisons."""
        plain = (("api", "chat"), ("batch", 1))
        return {k: v for k, v in self.given().items() if k not in ("header", "cert_sha256") and (k, v) not in plain}

    def under(self, other: "RequestOptions") -> Self:
        """These options, with another's laid over them."""
        merged: dict[str, Any] = {
            "extra_body": merge_patch(self.patch, other.patch, keep_nulls=True),
            "header": (*self.header, *other.header),
        }
        return dataclasses.replace(self, **other.given() | merged)

    def check_api(self) -> None:
        """Once all the options are known: refuse those that their API has no place for."""
        given, input_only = self.of_body, self.api in INPUT_ONLY_APIS
        unused = ("temperature", "system", "ignore_eos") if input_only else ("batch",)
        if name := next((name for name in unused if name in given), None):
            raise SettingsError(
                f"--{name.replace('_', '-')} does not go with --api {self.api or 'chat'}. Leave it out."
            )
