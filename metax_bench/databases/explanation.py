"""One repeat for its reader: the throughput and latencies that its harness wrote."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import msgspec

from metax_bench.databases.results import PERCENTILES, Result
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation
from metax_bench.harness.kept import kept
from metax_bench.report.document import Table
from metax_bench.report.explanation import Explainer, Line, Piece
from metax_bench.report.layout import layout_class
from metax_bench.report.sentences import Sentences
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.databases.report import RepeatsLayout


def _layout(plan: Plan) -> "type[RepeatsLayout]":
    return cast("type[RepeatsLayout]", layout_class(plan))


@lru_cache(maxsize=256)
def _result(path: Path, line: bytes) -> Result:
    """The line holds its files' digests, so its result never changes."""
    folder, operation = RunFolder(path), msgspec.json.decode(line, type=Operation)
    return _layout(folder.plan).benchmark().read(partial(kept, folder, operation), folder.plan.settings)


class RepeatExplainer(Explainer):
    def error_of(self, line: Line) -> str:
        cause = Flag.of("cause", case=line.get("error_kind"), text=line.get("error"))
        return Sentences.of(self.plan, self.say).flag(cause).message if line.get("error") else ""

    def figures_of(self, operation: Line) -> dict[str, str]:
        if not operation["ok"]:
            return {}
        result, say = _result(self.folder.path, msgspec.json.encode(operation)), self.say
        rates = {say(*title): number(result.figures.get(rate)) for rate, title in _layout(self.plan).rates.items()}
        return {**rates, say("Made", "执行数"): number(result.made), say("Failed", "失败数"): number(result.failed)}

    def outcome_of(self, operation: Line) -> Iterator[Piece]:
        if operation["ok"]:
            figures, say = _result(self.folder.path, msgspec.json.encode(operation)).figures, self.say
            rows = [
                [say(*title), *(number(figures.get(f"{name}_ms.p{part}")) for part in PERCENTILES)]
                for name, title in _layout(self.plan).operations.items()
                if f"{name}_ms.p{PERCENTILES[0]}" in figures
            ]
            header = [say("Operation", "操作"), *(f"P{part}" for part in PERCENTILES)]
            yield Table(say("Latency in this repeat (ms)", "本次重复的时延（ms）"), header, rows)
