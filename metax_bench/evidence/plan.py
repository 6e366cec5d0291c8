"""`plan.json`: what will be called and how often, frozen before the first call."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from metax_bench.evidence.encoding import SCHEMA, json_sha256
from metax_bench.evidence.prices import Amount, Price
from metax_bench.evidence.record import AT, Attribution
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
    # For calls that operations of the same model, phase and group make: the cap on each one's session. An operation
    # that is made again has a new session, so `count` caps only the calls of those that are not.
    turns: int | None = None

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


class Hardware(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a target's owner declares that it runs on. Nothing checks it."""

    card: str | None = None
    cards: Annotated[int, msgspec.Meta(ge=1)] | None = None
    price_per_hour: Amount | None = None
    currency: str | None = None
    engine: str | None = None
    quantisation: str | None = None
    parallelism: str | None = None


class Launch(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How we started a target's server, without any secret. It is a record: nothing is ever run from it."""

    command: str  # or `up`. {port} and {id} stay as they are.
    down: str | None = None
    endpoint: str | None = None  # None where `up` prints it
    flags: dict[str, str] = {}  # this combination's values of a sweep
    env: dict[str, str] = {}
    ssh: str | None = None
    image: str | None = None
    container_options: str | None = None
    price_per_hour: Amount | None = None
    currency: str | None = None
    max_hours: float | None = None
    # These are known only once it has started.
    image_digest: str | None = None
    container: str | None = None  # the engine, and the options that we added
    tunnel: str | None = None
    ready_s: float | None = None

    @property
    def terms(self) -> dict[str, Any]:
        """What must be the same each time that a run starts it."""
        free = ("down", "max_hours", "image_digest", "container", "tunnel", "ready_s")
        return {name: value for name, value in msgspec.to_builtins(self).items() if name not in free}


class Endpoint(msgspec.Struct, kw_only=True):
    """A target, as far as it may be published."""

    kind: str
    url: str | None
    attribution: Attribution
    keyed: bool = False
    proxy: str | None = None
    name: str | None = None
    api: str = "chat"
    request: dict[str, Any] = {}  # the other options that change what is asked
    headers: list[str] = []  # their names only
    cert_sha256: str | None = None
    hardware: Hardware | None = None
    launch: Launch | None = None  # `url` is then that of the first start, or None if there was none yet

    @property
    def place(self) -> str | None:
        """Where it is, in words that stay the same when its port is chance."""
        if self.launch:
            return f"`{self.launch.command}`" + (f" on {self.launch.ssh}" if self.launch.ssh else "")
        return None if self.kind == "sim" else self.url


class Plan(msgspec.Struct, kw_only=True, dict=True):
    """With several `targets`, `target` only sums them up, and each model has its qualified name throughout."""

    schema: int = SCHEMA
    run_id: str
    created: str
    label: str = ""
    language: Language = Language.EN
    provenance: Provenance
    target: Endpoint
    targets: dict[str, Endpoint] = {}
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

    @property
    def endpoints(self) -> dict[str | None, Endpoint]:
        """By the name that lines and measurements give as their `target`."""
        return dict(self.targets.items()) if self.targets else {None: self.target}

    def split(self, qualified_model: str) -> tuple[str, str | None]:
        """A model's own name, and its target's."""
        model, _, target = qualified_model.rpartition(AT)
        return (model, target) if model and target in self.targets else (qualified_model, None)

    @cached_property
    def stored(self) -> dict[str, Any]:
        """The JSON of `plan.json`. A plan that was read keeps the file's own, which lacks any newer field."""
        stored: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return stored

    def facets(self) -> dict[str, dict[str, Any]]:
        """What runs are compared by. A field that the plan lacks has its default."""
        return _facets(msgspec.to_builtins(self))

    def fingerprints(self) -> dict[str, str]:
        return {name: json_sha256(facet) for name, facet in _facets(self.stored).items()}


def _asked(plan: dict[str, Any]) -> dict[str, Any]:
    """Each request option that was given, as `request.NAME`; by target, where the targets differ in it."""
    each = {
        name: {**target.get("request", {}), **({"api": api} if (api := target.get("api", "chat")) != "chat" else {})}
        for name, target in (plan.get("targets") or {"": plan["target"]}).items()
    }
    values = {
        option: {name: own.get(option) for name, own in each.items()} for given in each.values() for option in given
    }
    return {
        f"request.{option}": first if all(value == first for value in by_target.values()) else by_target
        for option, by_target in values.items()
        for first in [next(iter(by_target.values()))]
    }


def _facets(plan: dict[str, Any]) -> dict[str, dict[str, Any]]:
    def steady(target: dict[str, Any]) -> dict[str, Any]:
        """Without what is chance, such as a port."""
        if launch := target.get("launch"):
            return {
                **target,
                "url": None,
                "launch": {k: v for k, v in launch.items() if k not in ("tunnel", "ready_s")},
            }
        return {**target, "url": None} if target["kind"] == "sim" else target

    sample = plan.get("sample_settings", ())
    settings = {name: value for name, value in plan.get("settings", {}).items() if name not in sample}
    targets = {name: steady(target) for name, target in plan.get("targets", {}).items()}
    return {
        "benchmark": {**settings, **_asked(plan), **plan["provenance"], "timeout_s": plan.get("timeout_s")},
        "environment": {
            **steady(plan["target"]),
            **plan.get("machine", {}),
            **({"targets": targets} if targets else {}),
        },
        "implementation": plan.get("implementation", {}),
    }
