"""What an evaluator is given, and what it gives back."""

import dataclasses
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec
import pandas as pd

from metax_bench import plugins
from metax_bench.analysis.metrics import qualified_models, with_metrics
from metax_bench.analysis.tables import load_calls
from metax_bench.evidence.flags import Fault, Finding, Flag
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Attribution, Operation, SavedReply
from metax_bench.evidence.summary import Measurement
from metax_bench.language import Language


@dataclasses.dataclass
class Evidence:
    """A run's plan and evidence, loaded. `say` is the language of its report, for a plug-in that words its own flags."""

    folder: RunFolder
    calls: pd.DataFrame
    say: Language

    @classmethod
    def load(cls, folder: RunFolder, language: str | None = None, write_parquet: bool = False) -> "Evidence":
        calls = load_calls(folder.calls_file, folder.parquet_file if write_parquet else None)
        return cls(folder, with_metrics(calls), Language(language or folder.plan.language))

    @property
    def plan(self) -> Plan:
        return self.folder.plan

    @cached_property
    def replies(self) -> dict[str, SavedReply]:
        """The saved replies, by the id of their call."""
        return {reply.id: reply for reply in read_lines(self.folder.replies_file, SavedReply)}

    @cached_property
    def operations(self) -> pd.DataFrame:
        rows = map(msgspec.structs.astuple, read_lines(self.folder.operations_file, Operation))
        table = pd.DataFrame(rows, columns=Operation.__struct_fields__).astype({"ok": bool, "settled": bool})
        return table.assign(model=qualified_models(table))


@dataclasses.dataclass
class Evaluation:
    measurements: list[Measurement]
    flags: list[Flag] = dataclasses.field(default_factory=list)
    items: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # the lines of items.jsonl
    files: dict[str, bytes] = dataclasses.field(default_factory=dict)  # any other derived files, by name
    faults: list[Fault] = dataclasses.field(default_factory=list)  # where the plan contradicts itself or its benchmark
    findings: list[Finding] = dataclasses.field(default_factory=list)
    attributions: dict[str, Attribution] | None = None  # by model, where the calls lie in other folders


def evaluate(evidence: Evidence) -> Evaluation:
    """What the plan's evaluator makes of the evidence."""
    evaluation: Evaluation = plugins.load("evaluators", evidence.plan.provenance.evaluator)(evidence)
    return evaluation


def planned_faults(plan: Plan, setting: str, planned: Iterable[int]) -> list[Fault]:
    """A fault unless each of these amounts of work is the one that a setting asks for."""
    asked = plan.settings.get(setting)
    if (odd := next((amount for amount in planned if asked is not None and amount != asked), None)) is None:
        return []
    english = f"Its setting {setting} is {asked}, but its work has {odd:,}."
    return [Fault("plan.json", None, english, f"其设置 {setting} 为 {asked}，而计划的工作量是 {odd:,}。")]
