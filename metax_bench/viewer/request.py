"""One request for one page, from a browser or from the export, and the parts that its lists share."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

import jinja2

from metax_bench.errors import EvidenceError, MetaXError
from metax_bench.language import Language
from metax_bench.report.html import templates
from metax_bench.report.layout import Layout, interval_text, layout_class
from metax_bench.text import number, printable
from metax_bench.viewer.lines import KINDS, as_text
from metax_bench.viewer.progress import Progress
from metax_bench.viewer.questions import QuestionFinder
from metax_bench.viewer.records import RunRecords
from metax_bench.viewer.reports import headline
from metax_bench.viewer.runs import ListedRun, RunIndex
from metax_bench.viewer.words import Words

T = TypeVar("T")
Query = dict[str, Any]  # texts, and the list `runs`
Facet = str | tuple[str, ...] | None  # what a row can be filtered by: one value, several or none

ROWS_A_PAGE = 50


def _each(facet: Facet) -> tuple[str, ...]:
    return facet if isinstance(facet, tuple) else (facet,) if facet else ()


@cache
def _templates() -> jinja2.Environment:
    shared = templates()
    assert shared.loader
    own = shared.overlay(loader=jinja2.ChoiceLoader([jinja2.PackageLoader("metax_bench.viewer"), shared.loader]))
    own.filters = {**shared.filters, "number": number, "interval": interval_text, "text": as_text}
    return own


@dataclasses.dataclass
class Choices:
    """A row may have several values, so the `counts` need not add up to the `total`."""

    total: int
    counts: Counter[str]


@dataclasses.dataclass
class Paged(Generic[T]):
    """One page of `total` rows. An export has only the first `pages` of them."""

    rows: Sequence[T]
    total: int
    page: int
    pages: int
    first: int


@dataclasses.dataclass
class PageRequest:
    """`address` spells a link, as a URL with a query or as a file's name. Only `live` pages have a server behind them."""

    index: RunIndex
    page: str
    query: Query
    say: Language
    address: Callable[[str, Query], str]
    live: bool = True
    finder: QuestionFinder = dataclasses.field(default_factory=QuestionFinder)

    def link(self, page: str, **query: Any) -> str:
        query = {"lang": self.say.value, **query}
        return self.address(page, {name: value for name, value in sorted(query.items()) if value})

    def here(self, **changes: Any) -> str:
        """This page with other choices, from its first row again."""
        return self.link(self.page, **{**self.query, "at": None, **changes})

    @cached_property
    def run(self) -> ListedRun:
        return self.index.run(self.query.get("run", ""))

    def readable_run(self) -> ListedRun:
        """The run, once it is known that reading its files leads nowhere else."""
        if self.run.damage:
            raise EvidenceError(self.run.damage)
        self.run.folder.check_regular()
        return self.run

    @cached_property
    def progress(self) -> Progress | None:
        return self.run.progress()

    @cached_property
    def layout(self) -> type[Layout]:
        try:
            return layout_class(self.run.plan) if self.run.plan else Layout
        except MetaXError:  # its lines can be shown without its plug-in
            return Layout

    @cached_property
    def records(self) -> RunRecords:
        return RunRecords(self.run, self.progress, self.layout.explainer.columns)

    def words(self, run: ListedRun | None = None) -> Words:
        return Words(run.plan if run else None, self.say)

    def tabs(self) -> list[str]:
        """A study's operations only note its runs, which have a tab of their own."""
        if self.run.state() == "damaged" or self.run.folder.irregular_files():
            return ["report", "verification"]
        kinds = ["members"] if self.run.is_study else list(filter(self.records.has, KINDS))
        return ["report", *kinds, "verification"]

    def narrow(
        self, rows: Sequence[T], facets: Mapping[str, Callable[[T], Facet]]
    ) -> tuple[Sequence[T], dict[str, Choices]]:
        """The rows that have every chosen value, and how many each other choice would leave."""

        def chosen(but: str | None = None) -> Sequence[T]:
            left = rows
            for name, facet in facets.items():
                if name != but and (choice := self.query.get(name)):
                    fitting = {value for value in set(map(facet, left)) if choice in _each(value)}
                    left = [row for row in left if facet(row) in fitting]
            return left

        choices = {}
        for name, facet in facets.items():
            choices[name] = Choices(len(left := chosen(name)), Counter())
            for value, count in Counter(map(facet, left)).items():
                choices[name].counts.update(dict.fromkeys(_each(value), count))
        return chosen(), choices

    def paged(self, rows: Sequence[T], most_pages: int | None = None) -> Paged[T]:
        pages = min(math.ceil(len(rows) / ROWS_A_PAGE), most_pages or len(rows)) or 1
        at = str(self.query.get("at", ""))
        page = min(max(int(at[:9]) if at.isdecimal() else 1, 1), pages)
        start = (page - 1) * ROWS_A_PAGE
        return Paged(rows[start : start + ROWS_A_PAGE], len(rows), page, pages, start + 1)

    def render(self, template: str, **values: Any) -> bytes:
        shared = {"request": self, "say": self.say, "link": self.link, "here": self.here, "headline": headline}
        shared["words"] = self.words()
        return printable(_templates().get_template(template).render(shared | values)).encode()
