"""The tools that the MCP server and MetaX Copilot offer to a model. No argument chooses the target.

Slow imports wait until a tool runs, because an MCP client starts without a server that is late to list its tools.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from metax_bench import plugins
from metax_bench.client.catalogue import metax_first
from metax_bench.client.request import Request
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.record import Attribution
from metax_bench.language import simulated_mark
from metax_bench.report.document import Document, Paragraph, Part, Table
from metax_bench.report.layout import value_text
from metax_bench.run.options import RunOptions
from metax_bench.suites import DEFAULT_SUITE
from metax_bench.text import number
from metax_bench.tools.base import MOST_CALLS, Context, Model, Result, Tool
from metax_bench.tools.runs import Measured, result_of_run
from metax_bench.tools.suites import ListSuites, QuoteSuite, RunSuite
from metax_bench.verify.results import Verification

MOST_REPLY_TOKENS = 2048

Folder = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]


class Offer(msgspec.Struct):
    model: str
    vendors: list[str] | None


class Offers(msgspec.Struct):
    attribution: Attribution
    default_model: str | None
    models: list[Offer]


class ListModels(Tool):
    """List the chat models on offer, with their GPU vendors where the catalogue names them. MetaX-only models come
    first. Free."""

    name, output = "list_models", Offers

    def run(self, context: Context) -> Result:
        say = context.say
        with context.client() as client:
            models, vendors, target = client.models(), client.vendors(), client.target
        if not models:
            raise SettingsError(
                f"{target.base_url} lists no models. Check the URL, as most end in /v1, or name a model."
            )
        offers = [Offer(model, vendors.get(model)) for model in metax_first(models, vendors)]
        unnamed = say("not stated", "未注明")
        mark = simulated_mark(say, target.attribution == "simulated")
        table = Table(
            say("Models on offer", "可用模型") + mark,
            [say("Model", "模型"), say("GPU vendors", "GPU 厂商")],
            [[offer.model, ", ".join(offer.vendors or [unnamed])] for offer in offers],
            labels=2,
        )
        gist = say(f"{len(offers)} on offer", f"共 {len(offers)} 个") + mark
        return Result(Offers(target.attribution, target.default_model, offers), [table], gist)


class Answered(msgspec.Struct, kw_only=True):
    reply: str
    model: str
    attribution: Attribution
    ttft_ms: float | None
    total_ms: float | None
    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None
    finish_reason: str | None
    call_id: str
    log: str
    folder: str


class ChatOnce(Tool):
    """Send one prompt to a model, and get its reply with the call's TTFT, total time and tokens. One paid, logged
    call: it shows how a model answers, but is too little to judge its speed."""

    name, output, paid = "chat_once", Answered, True

    prompt: Annotated[str, Meta(min_length=1)]
    model: Model = ""

    def run(self, context: Context) -> Result:
        context.afford(1)
        say, session = context.say, context.open_session()
        request = Request(
            model=session.client.choose_models([self.model])[0],
            messages=[{"role": "user", "content": self.prompt}],
            parameters={"max_tokens": MOST_REPLY_TOKENS},
        )
        result = context.call(request)
        record, log, folder = result.record, *map(context.shown, (session.client.log.path, session.folder.path))
        facts = [
            record.model + simulated_mark(say, record.attribution == "simulated"),
            f"TTFT {number(record.ttft_ms)} ms",
            say("total", "总耗时") + f" {number(record.total_ms)} ms",
            say("tokens {} in, {} out", "token 输入 {}，输出 {}").format(
                number(record.prompt_tokens), number(record.completion_tokens)
            ),
            *([say("cut off at the length limit", "达到长度上限被截断")] if record.finish_reason == "length" else []),
        ]
        footer = " · ".join([*facts, say(f"call {record.id} in {folder}", f"调用 {record.id}，记录于 {folder}")])
        fields = {
            **msgspec.structs.asdict(record),
            "reply": result.content,
            "call_id": record.id,
            "log": log,
            "folder": folder,
        }
        return Result(msgspec.convert(fields, Answered), [Paragraph(footer)], " · ".join(facts), result.content)


class Benchmark(Tool):
    """Measure a model with a fixed prompt: success rate, P50 and P95 of TTFT and total time, and tokens a second.
    Each run is one paid call. It leaves a sealed folder of evidence. Pass on its flags with its numbers.
    Other settings need a quote."""

    name, output, paid = "benchmark", Measured, True

    model: Model = ""
    runs: Annotated[int, Meta(ge=1, le=MOST_CALLS, description="How many calls to time.")] = 5

    def run(self, context: Context) -> Result:
        from metax_bench.run.steps import benchmark

        context.afford(self.runs)
        say = context.say
        options = RunOptions.pick({"target": context.target, "models": [self.model], "language": say.value})
        suite = plugins.load("suites", DEFAULT_SUITE)(runs=self.runs)
        done = benchmark(suite, options, progress=context.progress, cancel=context.cancel)
        ttft, total = (
            value_text(done.summary.find(f"{DEFAULT_SUITE}.{name}.p50", done.folder.plan.models[0]), True)
            for name in ("ttft_ms", "total_ms")
        )
        medians = say(f"median TTFT {ttft}, total {total}", f"TTFT 中位数 {ttft}，总耗时中位数 {total}")
        return result_of_run(done, context, medians)


class Verify(Tool):
    """Check a run's folder offline: its seal, its chain of calls, and that every number follows from them. Free."""

    name, output = "verify", Verification

    folder: Folder

    def run(self, context: Context) -> Result:
        from metax_bench.verify import verification_document, verify

        found = verify(self.folder)
        return Result(found, _parts_of(verification_document(found, context.say)), found.verdict)


class Compared(msgspec.Struct):
    comparable: bool
    obstacles: list[Flag]
    flags: list[Flag]
    runs: list[dict[str, Any]]
    settings: list[dict[str, Any]]
    differences: list[dict[str, Any]]


class Compare(Tool):
    """Say whether runs did the same work, and which of their differences are more than noise. Offline and free."""

    name, output = "compare", Compared

    folders: Annotated[list[Folder], Meta(min_length=2, description="Runs' folders, the baseline first.")]

    def run(self, context: Context) -> Result:
        from metax_bench.compare import compare, comparison_document

        say, found = context.say, compare(self.folders, context.say)
        gist = say("comparable", "可比") if found.comparable else say("not comparable", "不可比")
        return Result(
            msgspec.convert(msgspec.to_builtins(found), Compared), _parts_of(comparison_document(found)), gist
        )


def _parts_of(document: Document) -> list[Part]:
    result, *rest = document.sections
    return [*document.lead, *result.parts, *(part for s in rest for part in (Paragraph(s.title), *s.parts))]


TOOLS: dict[str, type[Tool]] = {
    tool.name: tool for tool in (ListModels, Benchmark, ChatOnce, Verify, Compare, ListSuites, QuoteSuite, RunSuite)
}
