"""What a tool is: a struct of its arguments, whose docstring the model reads."""

import dataclasses
import inspect
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import Request
from metax_bench.client.result import CallError, ChatResult
from metax_bench.errors import SettingsError
from metax_bench.evidence.record import Record
from metax_bench.language import Language
from metax_bench.report.document import Part
from metax_bench.report.markdown import part_markdown
from metax_bench.text import printable

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.recording.session import Session
    from metax_bench.tools.suites import Quoted

MOST_CALLS = 50  # of one tool, unless the user allows more

Model = Annotated[str, Meta(description="A model on offer. Leave it out for the target's default.")]


@dataclasses.dataclass(kw_only=True)
class Context:
    """What an interface gives its tools. `calls` gathers the log's line of every call made through it.

    `session` gives the open folder that takes single calls, and `quotes` lasts as long as the conversation.
    """

    target: str | None = None
    say: Language = Language.EN
    shown: Callable[[Path], str] = lambda path: printable(path.as_posix())
    progress: Callable[[int, int], None] = lambda done, total: None
    cancel: threading.Event = dataclasses.field(default_factory=threading.Event)
    calls: list[Record] = dataclasses.field(default_factory=list)
    session: "Callable[[], Session] | None" = None
    quotes: "dict[str, Quoted]" = dataclasses.field(default_factory=dict)
    calls_left: Callable[[], int] = lambda: MOST_CALLS

    def client(self) -> "MetaXClient":
        from metax_bench.client.chat import MetaXClient

        return MetaXClient(self.target)

    def open_session(self) -> "Session":
        assert self.session, "this interface makes no single calls"
        return self.session()

    def check(self) -> None:
        if self.cancel.is_set():
            raise KeyboardInterrupt

    def afford(self, calls: int) -> None:
        if calls > (left := self.calls_left()):
            raise SettingsError(f"Not run: it needs {calls:,} paid calls, and the cap leaves {left:,}.")

    def call(self, request: Request, on_text: Callable[[str], None] | None = None) -> ChatResult:
        """Make one call into the session's folder. `cancel` cuts it short, and its line is kept even then."""
        self.check()
        session = self.open_session()
        try:
            result = session.call(request, lambda: Reply(on_text), self.check)
        finally:
            self.calls += session.new_calls()
        if not result.record.ok:
            raise CallError(result.record)
        return result


@dataclasses.dataclass
class Result:
    """`data` is for programs, `parts` for readers, and `gist` is what is worth remembering, in a line."""

    data: msgspec.Struct
    parts: list[Part]
    gist: str
    reply: str = ""  # a model's own words, which come before the parts
    failed: bool = False

    @property
    def markdown(self) -> str:
        return "\n\n".join(filter(None, [self.reply, *map(part_markdown, self.parts)]))


def json_schema(shape: type[msgspec.Struct]) -> dict[str, Any]:
    """A struct's schema, with its own fields at the top as clients require."""
    written = json.dumps(msgspec.json.schema_components([shape])[1])
    # A tuple gets `items: false`, which older validators read as "empty". `maxItems` says what was meant.
    components = json.loads(written, object_hook=lambda of: {k: v for k, v in of.items() if (k, v) != ("items", False)})
    own = {key: value for key, value in components.pop(shape.__name__).items() if key not in ("title", "description")}
    return {**own, "$defs": components} if components else own


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    name: ClassVar[str]
    output: ClassVar[type[msgspec.Struct]]
    paid: ClassVar[bool] = False

    @classmethod
    def description(cls) -> str:
        return " ".join((inspect.getdoc(cls) or "").split())

    @classmethod
    def given(cls, arguments: dict[str, Any]) -> "Tool":
        """The tool with a model's arguments. Models write null for "not given", and "5" for 5."""
        try:
            return msgspec.convert({k: v for k, v in arguments.items() if v is not None}, cls, strict=False)
        except msgspec.ValidationError as error:
            takes = ", ".join(cls.__struct_fields__) or "no arguments"
            raise SettingsError(f"Wrong arguments: {error}. This tool takes {takes}.") from None

    def run(self, context: Context) -> Result:
        raise NotImplementedError
