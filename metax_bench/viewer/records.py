"""All the lines of one run, as one request finds them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metax_bench.evidence.folder import whole_lines
from metax_bench.report.explanation import Line, Questions
from metax_bench.viewer import lines
from metax_bench.viewer.drafts import draft_of, may_have_items
from metax_bench.viewer.lines import Index, Row, as_text, holds
from metax_bench.viewer.progress import Progress
from metax_bench.viewer.runs import ListedRun


class RunRecords:
    """The items of a run that has no report of its latest lines are those of its draft."""

    def __init__(self, run: ListedRun, progress: Progress | None, own_columns: tuple[str, ...]) -> None:
        self._run, self._progress, self._own_columns = run, progress, own_columns
        self._indexes: dict[str, Index] = {}
        self.drafted = progress is not None and not run.is_reported(progress)

    def _file(self, kind: str) -> Path:
        folder = self._run.folder
        files = folder.items_file, folder.calls_file, folder.operations_file, folder.replies_file
        return dict(zip((*lines.KINDS, "replies"), files, strict=True))[kind]

    def _index(self, kind: str) -> Index:
        if kind != "items":
            return (lines.growing_index if self._progress else lines.finished_index)(self._file(kind))
        if self._progress and self.drafted:
            return lines.index_of_bytes(draft_of(self._run, self._progress).items, self._own_columns)
        return lines.finished_index(self._file(kind), self._own_columns)

    def index(self, kind: str) -> Index:
        if kind not in self._indexes:
            self._indexes[kind] = self._index(kind)
        return self._indexes[kind]

    def has(self, kind: str) -> bool:
        if kind == "items" and self._progress and self.drafted:
            return may_have_items(self._run) and bool(draft_of(self._run, self._progress).items)
        return self._file(kind).is_file() and self._file(kind).stat().st_size > 0

    def _named(self, kind: str, call_id: object) -> Line:
        return self.index(kind).read(self.index(kind).by_id.get(call_id)) if isinstance(call_id, str) else {}

    def call(self, call_id: object) -> Line:
        return self._named("calls", call_id)

    def reply(self, call_id: object) -> Line:
        return self._named("replies", call_id)

    def rows_of(self, kind: str, item: Line) -> list[Row]:
        """The lines that have an item's model and target, and its session or else its name."""
        name, index = item.get("item"), self.index(kind)
        named = index.by_session.get(as_text(item.get("session")), [])
        named = named or (index.by_item.get(name, []) if isinstance(name, str | int) else [])
        return [row for row in named if (row.model, row.target) == (item.get("model"), item.get("target"))]

    def calls_of(self, item: Line) -> list[Line]:
        return list(map(self.index("calls").read, self.rows_of("calls", item)))

    def operations_of(self, item: Line) -> list[Line]:
        return list(map(self.index("operations").read, self.rows_of("operations", item)))

    def select(self, kind: str, query: Mapping[str, Any], questions: Questions) -> list[Row]:
        """The rows that match the query's `item`, `session` and its words `q`, in the order that `sort` names."""
        rows = self.index(kind).rows
        if item := query.get("item"):
            rows = [row for row in rows if str(row.item) == item]
        if session := query.get("session"):
            rows = [row for row in rows if row.session == session]
        if sought := query.get("q", "").strip().casefold():
            replied = self._replies_with(sought)

            def matches(row: Row) -> bool:
                question = questions.get(str(row.item))
                asked = [*(each.get("content") for each in question.messages), *question.options] if question else ()
                own = row.id, row.error, row.samples, row.repeats, *map(row.value, lines.WORDS)
                return not replied.isdisjoint(row.call_ids) or holds([*own, *asked], sought)

            rows = list(filter(matches, rows))
        return lines.in_order(rows, self.index(kind).columns, query)

    def _replies_with(self, sought: str) -> set[str]:
        found = set()
        for reply in map(lines.whole, whole_lines(self._file("replies"))):
            case = reply.get("case")
            texts = (reply.get(name) for name in ("content", "reasoning", "tool_calls"))
            if holds([*texts, *(case.values() if isinstance(case, dict) else ())], sought):
                found.add(as_text(reply.get("id")))
        return found
