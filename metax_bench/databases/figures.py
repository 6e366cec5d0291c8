"""The numbers of a run of repeats, each read again from what its harness wrote."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.statistics import fewest_samples, quantile, tidy
from metax_bench.databases.results import Reader
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.evidence.summary import Measurement
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.kept import kept

UNSTEADY_RATIO = 1.25  # of the fastest repeat's throughput to the slowest one's
_ON_THIS_MACHINE = re.compile(r"://(localhost|127\.[\d.]+|\[::1\]):")


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """How to read a suite's repeats. `rates` has the unit of each throughput, the chief one first."""

    read: Reader
    rates: Mapping[str, str]
    grouped: bool  # whether its items are workloads, to be told apart

    def repeats(self, evidence: Evidence) -> tuple[dict[str | None, pd.DataFrame], list[Fault]]:
        """By group, a row for each repeat that counts; and a fault for each whose files contradict its success."""
        items = dict.fromkeys(item for block in evidence.plan.work for item in block.names())
        rows: dict[str | None, list[dict[str, float]]] = {item if self.grouped else None: [] for item in items}
        faults, operations = [], evidence.operations
        for operation in operations[operations.ok].itertuples():
            try:
                result = self.read(partial(kept, evidence.folder, operation), evidence.plan.settings)
            except AttemptError as error:
                english = f"It is marked as a success, but the harness's output says otherwise ({error.kind})."
                line = int(str(operation.seq)) + 1
                faults.append(Fault("operations.jsonl", line, english, "它被标为成功，而测试程序的输出与此不符。"))
            else:
                row = {**result.figures, "made": result.made, "failed": result.failed}
                rows[str(operation.item) if self.grouped else None].append(row)
        return {group: pd.DataFrame(each) for group, each in rows.items()}, faults

    def evaluate(self, evidence: Evidence, *flags: Flag) -> Evaluation:
        plan, (tables, faults) = evidence.plan, self.repeats(evidence)
        measurements = [
            measurement
            for group, table in tables.items()
            for measurement in self._measurements(plan.provenance.suite, plan.models[0], group, table)
        ]
        faults += planned_faults(plan, "runs", [len(plan.work) // len(tables)])
        return Evaluation(measurements, [*self._flags(evidence, tables), *flags], faults=faults)

    def _measurements(self, suite: str, system: str, group: str | None, table: pd.DataFrame) -> Iterator[Measurement]:
        for rate, unit in self.rates.items():
            for part, q in (("p50", 0.5), ("min", 0.0), ("max", 1.0)):
                yield quantile(f"{suite}.{rate}.{part}", system, table.get(rate, []), q, unit, group)
        made, failed = _total(table, "made"), _total(table, "failed")
        share = tidy(1 - failed / made) if made else None
        yield Measurement(name=f"{suite}.success_rate", model=system, group=group, value=share, unit="share", n=made)
        for name in latencies(table):
            yield quantile(f"{suite}.{name}", system, table[name], 0.5, "ms", group)

    def _flags(self, evidence: Evidence, tables: Mapping[str | None, pd.DataFrame]) -> Iterator[Flag]:
        operations, chief = evidence.operations, next(iter(self.rates))
        if len(broken := operations[~operations.ok & (operations.error_kind != "cancelled")]):
            cause = Flag.of("cause", case=broken.error_kind.iloc[-1], text=broken.error.iloc[-1])
            yield Flag.of("failed_repeats", count=len(broken), cause=cause)
        if failed := sum(_total(table, "failed") for table in tables.values()):
            yield Flag.of("failed_operations", count=failed, n=sum(_total(table, "made") for table in tables.values()))
        measured = {group: table[chief] for group, table in tables.items() if len(table)}
        for group, rates in measured.items():
            if rates.max() > UNSTEADY_RATIO * rates.min():
                case = "group" if group else ""
                yield Flag.of("unsteady", case=case, group=group and group.upper(), low=rates.min(), high=rates.max())
        if measured and (n := min(map(len, measured.values()))) < (needed := fewest_samples(0.5)):
            yield Flag.of("few_samples", n=n, needed=needed)
        if _ON_THIS_MACHINE.search(evidence.plan.settings["database"]):
            yield Flag("same_machine")


def latencies(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if "_ms." in name]


def _total(table: pd.DataFrame, column: str) -> int:
    return int(table[column].sum()) if len(table) else 0
