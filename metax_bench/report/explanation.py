"""How a suite explains one of its items to a reader. All text here is plain; the viewer escapes it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.evidence.failures import IN_CHINESE, servers_words
from metax_bench.evidence.folder import RunFolder
from metax_bench.language import Language
from metax_bench.report.document import Notice, Paragraph, Table
from metax_bench.text import number

Line = dict[str, Any]  # of one of a folder's JSONL files, as it stands there


@dataclasses.dataclass
class Quote:
    """A user's, a model's or a program's text. From `marked_from` on, it is highlighted."""

    title: str
    text: str
    form: Literal["prose", "code", "diff"] = "prose"
    folded: bool = False
    marked_from: int | None = None


@dataclasses.dataclass
class Sample:
    """One of several tries at an item."""

    title: str
    status: str
    pieces: "list[Piece]"


Piece = Paragraph | Notice | Table | Quote | Sample


class Question(msgspec.Struct, omit_defaults=True):
    """What an item asks. `options` are lettered from A, and `parameters` are such as the tools on offer."""

    messages: Sequence[Mapping[str, Any]]
    options: list[str] = []
    parameters: dict[str, Any] = {}
    is_code: bool = False

    @classmethod
    def of(cls, text: str, options: Sequence[str] = (), is_code: bool = False) -> "Question":
        return cls([{"role": "user", "content": text}], list(options), is_code=is_code)


Questions = Mapping[str, Question]  # by item


class QuestionSource:
    """Where a run's questions are. Most folders hold only their digest, `provenance.data_sha256`."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.plan = folder, folder.plan

    def included(self) -> Questions | None:
        """The questions, if the folder holds them or the suite made them."""
        return None

    def usual_places(self) -> list[Path]:
        """Where the suite keeps its data on any machine. Nothing is downloaded."""
        return []

    def read(self, path: Path) -> tuple[str, Questions]:
        """A file's digest, as a plan would give it, and its questions."""
        raise SettingsError(f"{self.plan.provenance.suite} reads no questions from a file.")


class Records(Protocol):
    """A run's lines. One that is missing is empty."""

    def call(self, call_id: object) -> Line: ...

    def reply(self, call_id: object) -> Line: ...

    def calls_of(self, item: Line) -> list[Line]:
        """Those that have this item's model and target, and its `session` or else its name."""

    def operations_of(self, item: Line) -> list[Line]: ...


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


class Explainer:
    """An item's page shows `why`, then its question, then `evidence`. A stranger may have written every line."""

    columns: ClassVar[tuple[str, ...]] = ()  # further fields of items.jsonl for its table, worded as `field.NAME`
    shares_names: ClassVar[bool] = True  # whether an item's calls and operations have its name as their `item`

    def __init__(self, folder: RunFolder, records: Records, say: Language) -> None:
        self.folder, self.plan, self.records, self.say = folder, folder.plan, records, say

    def why(self, item: Line) -> Iterator[Piece]:
        """What the verdict rests on, above all if it is a miss."""
        if error := self.error_of(self.records.call(item.get("call_id"))) or item.get("reason") or item.get("error"):
            yield Notice(str(error))

    def evidence(self, item: Line) -> Iterator[Piece]:
        """What the model or the system did."""
        yield from self.reply_of(item.get("call_id"))
        yield from self.operations_of(item)

    def figures_of(self, operation: Line) -> dict[str, str]:
        """What the table of operations shows of one, by the titles of further columns."""
        return {}

    def outcome_of(self, operation: Line) -> Iterator[Piece]:
        """What an operation's own page shows above its fields."""
        yield from ()

    def error_of(self, line: Line) -> str:
        """A line's error. It is logged in English, and only a server's own words stay so."""
        error, kind = str(line.get("error") or ""), str(line.get("error_kind"))
        if not (error and "http_status" in line and kind in IN_CHINESE):
            return error
        return self.say(error, f"{IN_CHINESE[kind]}{servers_words(kind, error)}")

    def reply_of(self, call_id: object) -> Iterator[Piece]:
        say, reply = self.say, self.records.reply(call_id)
        if reasoning := reply.get("reasoning"):
            yield Quote(say("Its reasoning", "推理过程"), str(reasoning), folded=bool(reply.get("content")))
        if content := reply.get("content"):
            yield Quote(say("The reply", "回复"), str(content))
        if calls := reply.get("tool_calls"):
            functions = (call.get("function") or {} for call in calls)
            text = "\n".join(f"{function.get('name')}({function.get('arguments')})" for function in functions)
            yield Quote(say("Its tool calls", "工具调用"), text, "code")

    def operations_of(self, item: Line) -> Iterator[Piece]:
        say = self.say
        rows = [
            [
                say("warm-up", "预热")
                if line.get("phase") == "warmup"
                else str(line.get("group") or line.get("attempt")),
                str(line.get("error") or say("ok", "成功")),
                number(line.get("total_ms")),
            ]
            for line in self.records.operations_of(item)
        ]
        if rows:
            header = say("Try,Outcome,Time (ms)", "轮次,结果,耗时（ms）").split(",")
            yield Table(say("Its operations", "对应的操作"), header, rows, labels=2)
