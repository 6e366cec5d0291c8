"""What opens from a row: why it has its verdict, what was asked and answered, and then the whole line."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from metax_bench.language import Language
from metax_bench.report.document import Notice, Paragraph
from metax_bench.report.explanation import Explainer, Line, Piece, Question, Questions, Quote, as_json
from metax_bench.viewer.drafts import PENDING
from metax_bench.viewer.lines import Row, as_text
from metax_bench.viewer.records import RunRecords
from metax_bench.viewer.words import Words

DEEPEST_FIELD = 4
LONGEST_IMAGE = 500_000  # characters
_AS_SENT = ("usage", "server_timings")  # their fields have the server's own names
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")


@dataclasses.dataclass
class Image:
    source: str


@dataclasses.dataclass
class Options:
    """`expected` and `answer` are letters."""

    texts: list[str]
    expected: str
    answer: str


@dataclasses.dataclass
class Details:
    """`related` has the query for each other kind of line that belongs to it, and `excerpt` is its question's beginning."""

    why: list[Piece]
    asked: list[Piece | Image | Options]
    evidence: list[Piece]
    line: dict[tuple[str, ...], object]
    call: dict[tuple[str, ...], object]
    related: dict[str, dict[str, str]]
    excerpt: str = ""
    figures: dict[str, str] = dataclasses.field(default_factory=dict)  # an operation's, by their titles
    files: Sequence[str] = ()  # that an operation kept


def _flat(value: object, way: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    """Each field that is not empty, after the names that lead to it."""
    if isinstance(value, list) and any(isinstance(part, dict) for part in value):
        value = dict(enumerate(value, start=1))
    if isinstance(value, dict) and len(way) < DEEPEST_FIELD and not (way and way[-1] in _AS_SENT):
        for name, part in value.items():
            if part is not None:
                yield from _flat(part, (*way, str(name)))
    elif value not in (None, "", []):
        yield way, value


def _parts(content: object) -> list[Line]:
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts if part]


def _text(content: object) -> str:
    return "\n\n".join(as_text(part["text"]) for part in _parts(content) if part.get("text"))


def _asked(question: Question, item: Line, words: Words) -> Iterator[Piece | Image | Options]:
    for place, message in enumerate(question.messages, start=1):
        last, content = place == len(question.messages), message.get("content")
        title = words.of("role", "question" if last and message.get("role") == "user" else message.get("role"))
        text = _text(content) or as_text(message.get("tool_calls"))
        yield Quote(title, text, "code" if question.is_code else "prose", folded=not last)
        for image in (part["image_url"] for part in _parts(content) if "image_url" in part):
            url = as_text(image.get("url") if isinstance(image, dict) else image)
            if len(url) <= LONGEST_IMAGE and _IMAGE.fullmatch(url):
                yield Image(url)
            else:
                yield Paragraph(words.say("It has an image, which is not shown.", "含有一张图片，此处不显示。"))
    if question.options:
        yield Options(question.options, as_text(item.get("expected")), as_text(item.get("answer")))
    for name, value in question.parameters.items():
        yield Quote(words.field(name), as_json(value), "code", folded=True)


def _safely(explain: Callable[[], Iterable[Piece]], say: Language) -> list[Piece]:
    try:
        return list(explain())
    except Exception:  # a stranger's line can upset a plug-in in any way
        return [
            Paragraph(say("This part cannot be read from the run's files.", "无法从本次运行的文件中读出这部分内容。"))
        ]


def _related(line: Line, kinds: Iterable[str], records: RunRecords, explainer: Explainer) -> dict[str, dict[str, str]]:
    found = {}
    for kind in filter(records.has, kinds) if explainer.shares_names else ():
        for row in records.rows_of(kind, line)[:1]:
            named = {"session": row.session} if row.session and line.get("session") else {"item": str(row.item)}
            found[kind] = {**named, "model": row.model or "", "target": row.target or ""}
    return found


def _of_item(line: Line, records: RunRecords, explainer: Explainer, questions: Questions, words: Words) -> Details:
    say, question = words.say, questions.get(as_text(line.get("item")))
    if line.get("status") == PENDING:
        why: list[Piece] = [Paragraph(say("This reply still awaits its verdict.", "这条回复尚在等待评分。"))]
        evidence = _safely(lambda: explainer.reply_of(line["call_id"]), say)
    else:
        why, evidence = _safely(lambda: explainer.why(line), say), _safely(lambda: explainer.evidence(line), say)
    return Details(
        why=why,
        asked=list(_asked(question, line, words)) if question else [],
        evidence=evidence,
        line=dict(_flat(line)),
        call={} if "samples" in line else dict(_flat(records.call(line.get("call_id")))),
        related=_related(line, ("calls", "operations"), records, explainer),
        excerpt=_text(question.messages[-1].get("content")) if question and question.messages else "",
    )


def details(
    kind: str, row: Row, records: RunRecords, explainer: Explainer, questions: Questions, words: Words
) -> Details:
    line = records.index(kind).read(row)
    if kind == "items":
        return _of_item(line, records, explainer, questions, words)
    why: list[Piece] = [Notice(error)] if (error := explainer.error_of(line)) else []
    case = records.reply(row.id).get("case")
    fields = dict(_flat(line)) | dict(_flat(case if isinstance(case, dict) else {}))
    related = _related(line, ["items"], records, explainer)
    found = Details(why, [], [], fields, {}, related)
    if kind == "calls":
        found.evidence = _safely(lambda: explainer.reply_of(row.id), words.say)
    elif row.status != "damaged":
        found.evidence = _safely(lambda: explainer.outcome_of(line), words.say)
        found.files = [way[-1] for way in fields if way[:-1] == ("detail", "files")]
        with contextlib.suppress(Exception):  # as in `_safely`, which has said so
            found.figures = explainer.figures_of(line)
    return found
