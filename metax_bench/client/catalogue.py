"""Gitee.AI's public catalogue, the only place that names a model's GPU vendor. It is undocumented, and may change."""

import math
from fnmatch import fnmatchcase

import msgspec

from metax_bench import __version__

CATALOGUE_PATH = "/api/pay/service/operations"
CATALOGUE_HEADERS = {"user-agent": f"Mozilla/5.0 (compatible; metax-bench/{__version__})"}  # its CDN may refuse others
TYPICAL_TOKENS = 256  # in and out, to set a price a call beside a price a token


class _Service(msgspec.Struct):
    ident: str


class _Operation(msgspec.Struct):
    type: str | None = None
    vendor: str | None = None
    price: float | str | None = None
    input_million_tokens_price: float | str | None = None
    output_million_tokens_price: float | str | None = None

    def typical_cost(self) -> float:
        """Where a model has both kinds of price, the platform bills by the call."""
        rates = self.input_million_tokens_price, self.output_million_tokens_price
        try:
            cost = float(self.price or 0) or sum(float(rate or 0) for rate in rates) * TYPICAL_TOKENS / 1e6
        except ValueError:
            return math.inf
        return math.inf if {self.price, *rates} == {None} else cost


class _Entry(msgspec.Struct):
    service: _Service
    operations: list[_Operation] | None = None


def _chat_operations(catalogue: bytes) -> dict[str, list[_Operation]]:
    try:
        entries = msgspec.json.decode(catalogue, type=list[_Entry])
    except (ValueError, RecursionError):
        return {}
    operations: dict[str, list[_Operation]] = {}
    for entry in entries:
        for operation in entry.operations or ():
            if operation.type == "text2text":
                operations.setdefault(entry.service.ident, []).append(operation)
    return operations


def chat_vendors(catalogue: bytes) -> dict[str, list[str]]:
    """Each chat model's GPU vendors; nothing if the catalogue has changed its shape."""
    listed = _chat_operations(catalogue)
    return {model: sorted({each.vendor or "unnamed" for each in operations}) for model, operations in listed.items()}


def cheapest_on_metax(catalogue: bytes, offered: list[str]) -> str | None:
    costs = {
        model: max(operation.typical_cost() for operation in operations)
        for model, operations in _chat_operations(catalogue).items()
        if model in offered and all(operation.vendor == "metax" for operation in operations)
    }
    return min(costs, key=costs.__getitem__, default=None)


def is_offered(model: str, offered: list[str]) -> bool:
    """Ollama lists a name with its tag, Gemini with a prefix, and a gateway may list a pattern.

    Any other name is refused beforehand, since some servers answer to every name with whichever model they have.
    """
    spellings = {model, f"{model}:latest", f"models/{model}"}
    return any(name in spellings or ("*" in name and fnmatchcase(model, name)) for name in offered)


def metax_first(models: list[str], vendors: dict[str, list[str]]) -> list[str]:
    """The chat models among these: MetaX-only ones, then those partly on MetaX, then the rest."""
    chat = [model for model in models if model in vendors]
    return sorted(chat, key=lambda model: (vendors[model] != ["metax"], "metax" not in vendors[model])) or models
