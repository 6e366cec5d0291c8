"""A program's request, as it is forwarded: byte for byte, unless the user's options change it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import msgspec

from metax_bench.client.dialects import DIALECTS
from metax_bench.client.options import INPUT_ONLY_APIS, RequestOptions, merge_patch
from metax_bench.client.request import Message, Request, encode
from metax_bench.client.shaping import cap_of, overrides
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import sha256

INPUT_ONLY_PATHS = [DIALECTS[api].path for api in INPUT_ONLY_APIS]
USABLE_OPTIONS = ("temperature", "ignore_eos", "extra_body")


def check_options(options: RequestOptions, caller: str) -> None:
    """Refuse the options that would change the form of a request, or of the reply that its sender expects."""
    if name := next((name for name in options.of_body if name not in USABLE_OPTIONS), None):
        raise SettingsError(f"--{name.replace('_', '-')} cannot apply to the requests of {caller}. Leave it out.")
    if "stream" in options.patch:
        raise SettingsError(f"--extra-body cannot choose whether {caller} streams. Leave stream out of it.")


@dataclasses.dataclass(kw_only=True, slots=True)
class Forwarded(Request):
    def prompt_sha256(self) -> str:
        return sha256(self.body().replace(self.nonce.encode(), b"") if self.nonce else self.body())


class Body:
    """Raises ValueError unless `raw` is a JSON object."""

    def __init__(self, path: str, raw: bytes, options: RequestOptions) -> None:
        self.path, self.raw, self.fields = path, raw, msgspec.json.decode(raw, type=dict[str, Any])
        self.writes_text = path not in INPUT_ONLY_PATHS
        if options.of_body:
            self.change((overrides(options) if self.writes_text else {}) | dict(options.patch))

    def change(self, patch: Mapping[str, Any]) -> None:
        self.fields = merge_patch(self.fields, patch)
        self.raw = encode(self.fields)

    def most_output(self) -> int | None:
        """The most tokens in all the replies that it asks for; None if it sets no cap."""
        if not self.writes_text:
            return 1
        prompts = self.fields.get("prompt")
        several = len(prompts) if isinstance(prompts, list) and not all(isinstance(p, int) for p in prompts) else 1
        each = max([1, *(n for name in ("n", "best_of") if isinstance(n := self.fields.get(name), int))])
        return (cap := cap_of(self.fields)) and cap * each * several

    def _described(self) -> list[Message]:
        """All of it in the form of messages, where a budget looks for its size and for media."""
        rest, messages = dict(self.fields), []
        for name in ("messages", "input", "documents"):
            if isinstance(given := rest.get(name), list) and all(isinstance(each, dict) for each in given):
                messages += rest.pop(name)
        return [*messages, rest]

    def request(self, model: str, headers: Mapping[str, str]) -> Request:
        return Forwarded(
            model=model,
            raw=self.raw,
            messages=self._described(),
            parameters={"max_tokens": self.most_output()},
            headers=headers,
            path=self.path,
        )
