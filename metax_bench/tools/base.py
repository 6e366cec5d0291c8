"""What a tool is: a struct of its arguments, whose docstring the model reads."""

import dataclasses
import inspect
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import Request
from metax_bench.client.result import CallError, ChatResult
from metax_bench.errors import SettingsError
from metax_bench.evidence.record import Record, SavedReply
from metax_bench.language import Language
from metax_bench.report.document import Part
from metax_bench.report.markdown import part_markdown
from metax_bench.text import printable

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient


@dataclasses.dataclass(kw_only=True)
class Context:
    """What an interface gives its tools. `calls` gathers the log's line of every call made through it."""

    target: str | None = None
    say: Language = Language.EN
    shown: Callable[[Path], str] = lambda path: printable(path.as_posix())
    progress: Callable[[int, int], None] = lambda done, total: None
    cancel: threading.Event = dataclasses.field(default_factory=threading.Event)
    calls: list[Record] = dataclasses.field(default_factory=list)

    def client(self) -> "MetaXClient":
        from metax_bench.client.chat import MetaXClient

        return MetaXClient(self.target)

    def check(self) -> None:
        if self.cancel.is_set():
            raise KeyboardInterrupt

    def call(self, client: "MetaXClient", request: Request, on_text: Callable[[str], None] | None = None) -> ChatResult:
        """Make one logged call, which `cancel` cuts short."""
        self.check()
        client.log.check()
        result = client.engine.run(client.call(request, _Noting(self, client), reply=Reply(on_text)), self.check)
        if not result.record.ok:
            raise CallError(result.record)
        return result


@dataclasses.dataclass
class _Noting:
    """Logs a call, and keeps its line even if it was cancelled."""

    context: Context
    client: "MetaXClient"

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        self.client.log.write(record)
        self.context.calls.append(record)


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

    @property
    def most_calls(self) -> int:
        return int(self.paid)

    def run(self, context: Context) -> Result:
        raise NotImplementedError
