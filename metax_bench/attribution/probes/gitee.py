"""What Gitee.AI says of itself: the vendors in its catalogue, and which resource packages paid."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from metax_bench.attribution.observations import UNKNOWN_FORMAT, Package
from metax_bench.attribution.probes.asking import ProbeError, fetch, settled
from metax_bench.client.catalogue import CATALOGUE_HEADERS, CATALOGUE_PATH, chat_vendors
from metax_bench.client.targets import redact

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

BALANCE_PATH = "/tokens/packages/balance"

Balances = dict[tuple[str | int, str], float]  # by the package's id and name


class _Package(msgspec.Struct):
    ident: str | int
    name: str
    balance: float


class _Account(msgspec.Struct):
    details: list[_Package]


def vendors(client: "MetaXClient", models: Sequence[str]) -> dict[str, list[str]]:
    """The GPU vendors of those of the models that the catalogue lists."""
    listed = chat_vendors(fetch(client, str(client.target.url.join(CATALOGUE_PATH)), CATALOGUE_HEADERS))
    if not listed:
        raise ProbeError(UNKNOWN_FORMAT)
    known = {model.casefold(): names for model, names in listed.items()} | listed
    return {model: names for model in models if (names := known.get(model) or known.get(model.casefold()))}


def balances(client: "MetaXClient") -> Balances:
    """These stay in memory."""
    found: Balances = {}
    for package in msgspec.json.decode(fetch(client, BALANCE_PATH), type=_Account, strict=False).details:
        if not math.isfinite(package.balance):
            raise ProbeError(UNKNOWN_FORMAT)
        key = package.ident, redact(package.name, client.target.secrets)[:200]
        found[key] = found.get(key, 0) + package.balance
    return found


def falls(client: "MetaXClient", before: Balances) -> list[Package]:
    """The packages that hold less than before."""
    after = settled(lambda: balances(client), before)
    changes = ((key[1], round(before[key] - after[key], 8)) for key in before if key in after)
    return [Package(name, fell) for name, fell in changes if fell > 0]
