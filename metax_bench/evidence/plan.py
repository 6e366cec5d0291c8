"""`plan.json`: what will be called and how often, frozen before the first call."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from metax_bench.evidence.encoding import SCHEMA, json_sha256
from metax_bench.evidence.prices import Price
from metax_bench.evidence.record import Attribution
from metax_bench.language import Language


class Block(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Items that one model gets once each, in one phase and group. They are named "0", "1", … unless listed.

    In a block that is not `fixed` (a duration, a search, a judge that sees only some replies), `count` is a cap.
    """

    model: str
    count: int
    phase: str = "measure"
    group: str | None = None
    items: list[str] | None = None
    fixed: bool = True
    attempts: int = 1
    whole: bool = False  # if cut short, all of it is made again as the next attempt, and only the last counts
    kind: Literal["call", "operation"] = "call"
    billed: bool = False  # for operations: each is paid for elsewhere, at a price that we do not see

    def names(self) -> Sequence[str]:
        return self.items if self.items is not None else [str(index) for index in range(self.count)]


def called_models(blocks: Sequence[Block]) -> list[str]:
    """The models that get calls, a judge among them, each once."""
    return list(dict.fromkeys(block.model for block in blocks if block.kind == "call"))


class Limit(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    min: float | None = None
    max: float | None = None


class Provenance(msgspec.Struct, kw_only=True):
    suite: str
    suite_version: str
    evaluator: str
    data_sha256: str | None = None
    unmodified: bool = False
    scaffold: dict[str, Any] | None = None


class Endpoint(msgspec.Struct, kw_only=True):
    """A target, as far as it may be published."""

    kind: str
    url: str | None
    attribution: Attribution
    keyed: bool = False
    proxy: str | None = None


class Plan(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    run_id: str
    created: str
    label: str = ""
    language: Language = Language.EN
    provenance: Provenance
    target: Endpoint
    models: list[str]
    settings: dict[str, Any] = {}
    sample_settings: list[str] = []  # the settings that say how often, not what; the benchmark is the rest
    timeout_s: float | None = None
    work: list[Block] = []
    tokens_per_call: tuple[int, int] | None = None  # input and output, at most
    prices: dict[str, Price] = {}
    budget: float | None = None
    thresholds: dict[str, Limit] = {}
    machine: dict[str, Any] = {}
    implementation: dict[str, str] = {}

    @property
    def max_calls(self) -> int:
        """The calls that the plan allows, without retries."""
        return sum(block.count for block in self.work if block.kind == "call")

    @property
    def billed_operations(self) -> int:
        return sum(block.count for block in self.work if block.billed)

    def facets(self) -> dict[str, dict[str, Any]]:
        """What each fingerprint is taken of."""
        settings = {name: value for name, value in self.settings.items() if name not in self.sample_settings}
        target = msgspec.structs.asdict(self.target)
        if self.target.kind == "sim":
            target["url"] = None  # its port is chance
        return {
            "benchmark": {**settings, **msgspec.structs.asdict(self.provenance), "timeout_s": self.timeout_s},
            "environment": {**target, **self.machine},
            "implementation": dict(self.implementation),
        }

    def fingerprints(self) -> dict[str, str]:
        return {name: json_sha256(facet) for name, facet in self.facets().items()}
