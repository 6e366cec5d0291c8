"""What a suite is: a dataclass of settings that can resolve, prepare and run its work."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from metax_bench.config.options import Options

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
    from metax_bench.evidence.plan import Block, Plan
    from metax_bench.load.job import Job


@dataclasses.dataclass(kw_only=True)
class Work:
    """What a suite will do, for the plan."""

    blocks: "list[Block]"
    measurements: list[str]  # the names that its evaluator can give, for checking thresholds before any call
    data_sha256: str | None = None
    unmodified: bool = False
    scaffold: dict[str, Any] | None = None
    tokens_per_call: tuple[int, int] | None = None  # input and output, at most
    streams: int = 1  # the most calls in flight


@dataclasses.dataclass(kw_only=True)
class Suite(Options, ABC):
    """Each field, made with `option`, is a flag of `metax-bench run NAME`. The docstring is the command's help.

    `--help` imports a suite's module, so it should leave slow imports to its methods.
    """

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    evaluator: ClassVar[str]  # an entry point in `metax_bench.evaluators`
    example: ClassVar[str] = "--target sim"  # flags that make a command to copy
    needs_target: ClassVar[bool] = True
    needs_text: ClassVar[bool] = True  # false if it can also time an API that writes none, such as embeddings
    sample_settings: ClassVar[tuple[str, ...]] = ()  # those that change how often or how fast, but not the work
    closed_settings: ClassVar[tuple[str, ...]] = ()  # those that the agent and MCP clients may not give
    # The measurements that may be marked `official` (`*` is a wildcard), each with where the authors publish the rule.
    official_rules: ClassVar[Mapping[str, str]] = {}

    def settings(self) -> dict[str, Any]:
        """The settings as the plan publishes them. Of a path, only the last name is kept."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value.name if isinstance(value, Path) else value for name, value in values.items()}

    @classmethod
    def requirements(cls) -> Mapping[str, Callable[[], str]]:
        """What it needs of the machine, for `doctor`. Each function says what it found, or raises SettingsError."""
        return {}

    def assisting_models(self) -> list[str]:
        """The models that it calls without measuring them, such as a judge."""
        return []

    def after(self, first: Path) -> Self:
        """The suite for a target that is measured by itself, after the sealed run of the first one.

        A suite that holds its targets against the first must then take that one's part from its folder.
        """
        return self

    def resuming(self, plan: "Plan") -> None:
        """Told before `resolve`, if a run is resumed: what that run left behind may then be taken over."""

    @abstractmethod
    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        """Check the settings, read the data and say what will be done. No paid call.

        With several targets, `models` are qualified names, and `client` is their group.
        """

    def prepare(self, job: "Job") -> None:
        """Do what must come before the timed work."""

    @abstractmethod
    def run(self, job: "Job") -> None:
        """Do the work, and save every outcome through the job."""
