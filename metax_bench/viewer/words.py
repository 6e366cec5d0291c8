"""The names in a run's files, as words of the reader's language. A suite's own wording comes first."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from metax_bench.errors import MetaXError
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.language import Language, Wording
from metax_bench.report.document import Section, Table
from metax_bench.report.layout import layout_class
from metax_bench.report.sentences import Sentences
from metax_bench.text import clipped, number
from metax_bench.viewer.lines import OWN, as_text
from metax_bench.viewer.wording import WORDING

LONGEST_VALUE = 100_000  # characters
# The fields whose values have words, and of which kind.
_WORDED_VALUES = {
    **dict.fromkeys(("status", "error_kind", "outcome", "verdict"), "status"),
    "phase": "phase",
    "attribution": "attribution",
}


class Words:
    """A name that has no wording, as a plug-in's may not, is shown as it is."""

    def __init__(self, plan: Plan | None, say: Language) -> None:
        own: Wording = {}
        with contextlib.suppress(MetaXError):
            own = layout_class(plan).wording if plan else {}
        self.say, self.sentences = say, Sentences(say, {**WORDING, **own})
        self._known: dict[tuple[str, str], str | None] = {}
        self._labels: dict[tuple[str, ...], str] = {}

    def _term(self, kind: str, key: str) -> str | None:
        if (kind, key) not in self._known:
            self._known[kind, key] = self.sentences.term(kind, key)
        return self._known[kind, key]

    def of(self, kind: str, name: object) -> str:
        """A "suite", "tab", "status", "phase" or "role"."""
        return self._term(kind, str(name)) or str(name)

    def measurement(self, name: str, unit: str = "") -> str:
        try:
            return self.sentences.measurement(name, unit)
        except MetaXError:  # it names a plug-in that cannot be loaded
            return name

    def field(self, *way: str) -> str:
        """A column, a setting, or a field after the names that lead to it."""
        if (name := ".".join(way)).startswith("scores."):
            return self.measurement(name.removeprefix("scores."))
        return " · ".join(self._term("field", part.removeprefix(OWN)) or part.removeprefix(OWN) for part in way)

    def value(self, field: str, value: object) -> str:
        if isinstance(value, bool):
            return self.say("yes", "是") if value else self.say("no", "否")
        kind = _WORDED_VALUES.get(field)
        return (kind and self._term(kind, as_text(value))) or as_text(value)

    def fields(self, line: Mapping[tuple[str, ...], object]) -> Iterator[tuple[str, str, str]]:
        """The name, words and text of each."""
        for way, value in line.items():
            text = self.value(way[-1], value)
            label = self._labels.get(way) or self._labels.setdefault(way, self.field(*way))
            yield ".".join(way), label, clipped(text, LONGEST_VALUE)

    def duration(self, seconds: float) -> str:
        say, minutes = self.say, round(seconds / 60)
        if seconds < 90:
            return f"{max(1, round(seconds))} {say('s', '秒')}"
        hours = f"{number(minutes // 60)} {say('h', '小时')} " if minutes >= 60 else ""
        return f"{hours}{minutes % 60} {say('min', '分钟')}"

    def put_into(self, sections: Sequence[Section], measurements: Iterable[Measurement]) -> None:
        """Word the raw names in a report's tables. A setting keeps its name in English, where that is its flag."""
        names = {name: self.measurement(name, unit) for name, unit in {m.name: m.unit for m in measurements}.items()}
        short = {name.partition(".")[2]: words for name, words in names.items() if "." in name}
        for table in (part for section in sections for part in section.parts if isinstance(part, Table)):
            table.header[table.labels :] = [short.get(cell, cell) for cell in table.header[table.labels :]]
            of_settings = self.say is Language.ZH and len(table.header) == table.labels
            for row in table.rows:
                row[: table.labels] = [names.get(cell, cell) for cell in row[: table.labels]]
                if of_settings and row:
                    row[0] = self._setting(row[0])

    def _setting(self, cell: str) -> str:
        """Such as `request.top_p (TARGET)`."""
        name, bracket, target = cell.partition(" (")
        known = self._term("field", name.partition(".")[0])
        return self.field(*name.split(".")) + bracket + target if known else cell
