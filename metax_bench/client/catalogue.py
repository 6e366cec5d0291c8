"""Gitee.AI's public catalogue, the only place that names a model's GPU vendor. It is undocumented, and may change."""

import msgspec

CATALOGUE_PATH = "/api/pay/service/operations"


class _Service(msgspec.Struct):
    ident: str


class _Operation(msgspec.Struct):
    type: str | None = None
    vendor: str | None = None


class _Entry(msgspec.Struct):
    service: _Service
    operations: list[_Operation] | None = None


def chat_vendors(catalogue: bytes) -> dict[str, list[str]]:
    """Each chat model's GPU vendors; nothing if the catalogue has changed its shape."""
    try:
        entries = msgspec.json.decode(catalogue, type=list[_Entry])
    except (ValueError, RecursionError):
        return {}
    vendors: dict[str, set[str]] = {}
    for entry in entries:
        for operation in entry.operations or ():
            if operation.type == "text2text":
                vendors.setdefault(entry.service.ident, set()).add(operation.vendor or "unnamed")
    return {model: sorted(names) for model, names in vendors.items()}


def metax_first(models: list[str], vendors: dict[str, list[str]]) -> list[str]:
    """The chat models among these: MetaX-only ones, then those partly on MetaX, then the rest."""
    chat = [model for model in models if model in vendors]
    return sorted(chat, key=lambda model: (vendors[model] != ["metax"], "metax" not in vendors[model])) or models
