"""What a call costs. An unknown price is unknown, never 0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from metax_bench.config.files import read_yaml
from metax_bench.config.settings import project_root, starter_root
from metax_bench.errors import SettingsError

Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class Price(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A price a call, or prices a million tokens. Cache classes without a price cost as much as plain input."""

    currency: str
    date: str
    source: str
    per_call: Amount | None = None
    input: Amount | None = None
    output: Amount | None = None
    cache_read: Amount | None = None
    cache_write: Amount | None = None

    def __post_init__(self) -> None:
        by_token = (self.input, self.output, self.cache_read, self.cache_write)
        if None in by_token[:2] if self.per_call is None else any(rate is not None for rate in by_token):
            raise ValueError("give either per_call, or both input and output")

    def cost(self, prompt: Any, output: Any, cache_read: Any = 0, cache_write: Any = 0) -> Any:
        """The cost of token counts, as numbers or as columns. `prompt` includes both cache classes."""
        if self.input is None or self.output is None:
            return self.per_call
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        plain = prompt - cache_read - cache_write
        return (plain * self.input + cache_read * read + cache_write * write + output * self.output) / 1e6

    def most(self, prompt: float, output: float) -> float:
        """The cost of so many tokens, if the whole prompt falls into the dearest class."""
        return float(max(self.cost(prompt, output, *cached) for cached in ((0, 0), (prompt, 0), (0, prompt))))


def read_prices(services: Sequence[str], path: Path | None = None) -> dict[str, Price]:
    """A target's prices by model: from `path`, else the project's table, else the one that came with the package.

    `services` are the names that the table may list it under. A later one outranks an earlier.
    """
    if path is None:
        path = project_root() / "data/prices.yaml"
        path = path if path.is_file() else starter_root() / "data/prices.yaml"
    prices, table = {}, read_yaml(path, dict[str, dict[str, object]])
    for model, entry in (listed for service in services for listed in table.get(service, {}).items()):
        try:
            prices[model] = msgspec.convert(entry, Price, strict=False)
        except msgspec.ValidationError as error:
            raise SettingsError(f"{path}: the price of {model} does not have the expected form: {error}.") from None
    return prices


def common_currency(prices: dict[str, Price], models: list[str]) -> str:
    """The currency of a budget. It needs a price for every model, all in one currency."""
    if unknown := [model for model in models if model not in prices]:
        raise SettingsError(
            f"--budget needs a price, and none is known for {', '.join(unknown)}. "
            "Add it to data/prices.yaml, or name another table with --prices."
        )
    currencies = sorted({prices[model].currency for model in models})
    if len(currencies) != 1:
        raise SettingsError(f"--budget needs prices in one currency, but found: {', '.join(currencies) or 'none'}.")
    return currencies[0]
