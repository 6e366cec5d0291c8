"""What the scored suites share: a seeded sample of items, each asked of every model, with retries."""

import dataclasses
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from metax_bench import plugins
from metax_bench.analysis.scores import Score, apply
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Message, Request
from metax_bench.config.datasets import Download
from metax_bench.config.options import option, refuse_unknown
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.plan import Block
from metax_bench.evidence.record import Record
from metax_bench.evidence.summary import DISTRIBUTION_PARTS
from metax_bench.report.explanation import Question
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.quality.cases import (
    STATUSES,
    TIMED,
    UNSCORED,
    Case,
    Origin,
    Published,
    sample_marks,
    save_cases,
)
from metax_bench.suites.quality.context import published_context, within_context
from metax_bench.suites.quality.grading import Line, answers, whole_replies as whole_replies
from metax_bench.suites.quality.metrics import exact

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job


@dataclasses.dataclass
class Item:
    name: str
    messages: list[Message]
    case: Case  # published with the run; the messages are not, unless the user chooses


@dataclasses.dataclass(kw_only=True)
class Items:
    """A whole data set, ready to ask. `published` says whether its protocol has been published."""

    items: list[Item]
    sha256: str
    origin: Origin
    published: bool
    scaffold: dict[str, Any]
    scores: list[str]


def user(content: str) -> Message:
    return {"role": "user", "content": content}


@dataclasses.dataclass(kw_only=True)
class Scored(Suite):
    """A scored benchmark says how to `load` its items, and how to `score` a reply."""

    evaluator = "scored"
    sample_settings = ("data", "retries", "publish_questions")  # the data is known by its digest, whatever its name
    title: ClassVar[tuple[str, str]] = ("Scores", "得分")  # these pairs are English and Chinese
    rule: ClassVar[tuple[str, str]] = ("", "")  # how a reply is scored, for the report
    headline: ClassVar[str] = "accuracy"  # the score that the report opens with
    published: ClassVar[Published | None] = None
    download: ClassVar[Download | None] = None

    data: Path | None = option(None, "The authors' file, archive or folder. Default: download it once.")
    limit: int | None = option(None, "Ask a seeded sample of this many items. Default: all.", least=1)
    seed: int = option(0, "Chooses the sample and the order.", least=0)
    max_tokens: int = option(8192, "The cap on each reply, reasoning included.", least=1)
    temperature: float | None = option(None, "Default: 0, or 0.8 for several samples of each item.", least=0.0)
    concurrency: int = option(8, "Calls in flight at once.", least=1)
    retries: int = option(4, "Further attempts when the service fails, after waits of 1, 4, 16 and 60 s.", least=0)
    publish_questions: bool = option(False, "Save the questions in the run's folder, for anyone who views it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature is None:
            self.temperature = 0.8 if self.repeats > 1 else 0.0

    @property
    def repeats(self) -> int:
        """How often each item is asked."""
        return 1

    @abstractmethod
    def load(self, stand_in: bool) -> Items:
        """Read the data, or make the stand-in items."""

    def eligible(self, items: list[Item]) -> list[Item]:
        """Those of the data set's items that the settings allow, before any sample is drawn."""
        return items

    def question(self, item: Item) -> Question:
        """What the viewer shows of an item that `load` gave."""
        return Question(item.messages[-1:])

    @classmethod
    def score(cls, reply: str, expected: str) -> Score | float | None:
        """As a metric does. It is pure, since `verify` calls it again."""
        return exact(reply, expected)

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        """The lines of items.jsonl. Override this for several scores, or for verdicts that were saved."""
        for answer in answers(evidence):
            score = Score(None) if answer.lost else apply(cls.score, answer.text, answer.case["expected"])
            yield answer.line(f"{cls.name}.{cls.headline}", score)

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        from metax_bench.load.budget import most_tokens

        clients = [ClientGroup.of(client).client_for(model) for model in models] if client else []
        whole = self.load(stand_in=not self.data and {each.target.attribution for each in clients} == {"simulated"})
        eligible = self.eligible(whole.items)
        chosen = _shuffled(eligible, self.seed)[: self.limit]
        self._chosen = chosen
        self._items = [
            Item(item.name + mark, item.messages, item.case) for item in chosen for mark in sample_marks(self.repeats)
        ]
        names, sizes = [item.name for item in self._items], {"items": len(chosen), "of_items": len(whole.items)}
        sizes |= {"in_subjects": len(eligible)} if len(eligible) < len(whole.items) else {}
        counts = [*STATUSES, UNSCORED, *(["gap", "agreement"] if len(models) > 1 else [])]
        timed = [f"{metric}.{part}" for metric in TIMED for part in DISTRIBUTION_PARTS]
        return Work(
            blocks=[Block(model=model, count=len(names), items=names, attempts=self.retries + 1) for model in models],
            measurements=[f"{self.name}.{name}" for name in (*whole.scores, *counts, "success_rate", *timed)],
            data_sha256=whole.sha256,
            unmodified=whole.origin == "published" and whole.published and len(chosen) == len(whole.items),
            scaffold={**whole.scaffold, "origin": whole.origin, **sizes, "cases_sha256": json_sha256(self._cases())},
            tokens_per_call=max(most_tokens(self._request(models[0], item)) for item in chosen),
            streams=min(self.concurrency, len(names) * len(models)),
        )

    def prepare(self, job: "Job") -> None:
        save_cases(job.folder, self._cases())
        if self.publish_questions:
            job.folder.observe("questions", {item.name: self.question(item) for item in self._chosen})

    def run(self, job: "Job") -> None:
        self._ask(job, (self._request(model, item) for item in self._items for model in job.plan.models))
        if any(call.settled and not call.ok for call in read_lines(job.folder.calls_file, Record)):
            self._hold_if_unscored(job)

    def _hold_if_unscored(self, job: "Job") -> None:
        """Keep a run from being sealed if most of a model's items could not be scored."""
        from metax_bench.analysis.evaluation import Evidence

        unscored = Counter(line["model"] for line in self.grade(Evidence.load(job.folder)) if not line["scores"])
        for model, count in unscored.items():
            if 2 * count * self.repeats > len(self._items):
                job.refused.setdefault(model, Flag.of("mostly_unscored", model=model))

    def _is_result(self, record: Record) -> bool:
        """Whether a call shows that the server is up."""
        return record.ok

    def _ask(self, job: "Job", requests: Iterable[Request]) -> None:
        from metax_bench.load.settling import settle, still_owed

        owed = [] if job.stopped else still_owed(job, requests)
        contexts = {model: published_context(job, model) for model in {request.model for request in owed}}
        owed = [within_context(job, request, contexts[request.model]) for request in owed]
        settle(job, owed, self.concurrency, self.retries, self._is_result)

    def _cases(self) -> dict[str, Case]:
        return {item.name: item.case for item in self._items}

    def _request(self, model: str, item: Item) -> Request:
        return Request(
            model=model,
            messages=item.messages,
            parameters={"max_tokens": self.max_tokens, "temperature": self.temperature},
            item=item.name,
            retries=self.retries,
            patient=True,
            case={"expected": item.case["expected"]},
        )


def _shuffled(items: list[Item], seed: int) -> list[Item]:
    """A fair order, so that any first part of a run is a random sample. A digest keeps it the same in every Python."""
    return sorted(items, key=lambda item: sha256(f"{seed}/{item.name}"))


def scored_suite(name: str, **settings: Any) -> Scored:
    """A scored suite by name, for a notebook: settings that are "" or 0 keep their defaults."""
    kind = plugins.load("suites", name)
    if not issubclass(kind, Scored):
        raise SettingsError(f"{name} is not a scored suite. See metax-bench list suites.")
    given = {setting: value for setting, value in settings.items() if value not in ("", 0, None)}
    refuse_unknown(name, given, kind)
    suite: Scored = kind(**given)
    return suite
