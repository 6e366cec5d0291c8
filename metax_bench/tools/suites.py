"""Running any suite: see what there is, get a quote, and then run just what was quoted."""

import dataclasses
import os
from typing import Any

import msgspec

from metax_bench import plugins
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Attribution
from metax_bench.report.document import Paragraph, Part, Table
from metax_bench.run.options import RunOptions
from metax_bench.suites.base import Suite
from metax_bench.tools.base import Context, Result, Tool
from metax_bench.tools.runs import Measured, result_of_run
from metax_bench.tools.settings import about, checked, open_settings


class Listing(msgspec.Struct):
    suites: dict[str, str]
    settings: dict[str, str]


class ListSuites(Tool):
    """List the suites (speed, load, accuracy and more), or one suite's settings. Free."""

    name, output = "list_suites", Listing

    suite: str = ""

    def run(self, context: Context) -> Result:
        say, names = context.say, [self.suite] if self.suite else sorted(plugins.installed("suites"))
        suites = {name: about(plugins.load("suites", name)) for name in names}
        fields = open_settings(plugins.load("suites", self.suite)) if self.suite else {}
        settings = {
            name: field.metadata.get("help", "") + (f" Default: {field.default}." if field.default else "")
            for name, field in fields.items()
        }
        rows = [list(row) for row in (settings or suites).items()]
        header = [say("Setting", "设置") if settings else say("Suite", "套件"), say("Meaning", "说明")]
        table = Table(suites[self.suite] if settings else say("Suites", "套件"), header, rows, labels=2)
        return Result(Listing(suites, settings), [table], ", ".join(settings or suites))


def most_calls(plan: Plan) -> int:
    """With every retry that the plan allows. A `whole` block is made again only by resuming."""
    return sum(block.count * (1 if block.whole else block.attempts) for block in plan.work if block.kind == "call")


@dataclasses.dataclass
class Quoted:
    """What was asked, and the plan that it gave."""

    kind: type[Suite]
    settings: dict[str, Any]
    plan: Plan


def _asked(kind: type[Suite], settings: dict[str, Any], context: Context) -> tuple[Suite, RunOptions]:
    target = {"target": context.target} if kind.needs_target else {}
    return kind.pick(settings), RunOptions.pick({**settings, **target, "language": context.say.value})


def _terms(plan: Plan) -> tuple[object, ...]:
    places = [endpoint.attribution == "simulated" or endpoint.url for endpoint in plan.endpoints.values()]
    return plan.work, plan.tokens_per_call, plan.prices, plan.facets()["benchmark"], places


class Quote(msgspec.Struct, kw_only=True):
    quote: str
    calls: int
    most_cost: dict[str, float] | None
    attribution: Attribution


class QuoteSuite(Tool):
    """Plan a run of any suite, and get its calls, its most cost and a quote to run. Free."""

    name, output = "quote_suite", Quote

    suite: str
    models: list[str] = []  # noqa: RUF012 (msgspec copies it)
    settings: dict[str, Any] = {}  # noqa: RUF012

    def run(self, context: Context) -> Result:
        from metax_bench.load.budget import most_cost, quote
        from metax_bench.run.planning import planned

        say, kind = context.say, plugins.load("suites", self.suite)
        settings = checked(kind, self.settings) | {"models": self.models}
        with planned(*_asked(kind, settings, context)) as (plan, _):
            calls, name, sentence = most_calls(plan), f"q{os.urandom(3).hex()}", quote(plan)
        if plan.billed_operations:
            raise SettingsError(f"{sentence} Such a run needs the metax-bench command.")
        try:
            context.afford(calls)
        except SettingsError as error:
            raise SettingsError(f"{sentence} {error} Ask for less, or have the user raise --max-calls.") from None
        context.quotes[name] = Quoted(kind, settings, plan)
        parts: list[Part] = [Paragraph(sentence), Paragraph(say(f"Quote: {name}", f"报价编号：{name}"))]
        data = Quote(quote=name, calls=calls, most_cost=most_cost(plan), attribution=plan.target.attribution)
        return Result(data, parts, f"{name} · {sentence}")


class RunSuite(Tool):
    """Run what was quoted, once. Its calls are paid. It leaves a sealed folder; pass on its flags with its numbers."""

    name, output, paid = "run_suite", Measured, True

    quote: str

    def run(self, context: Context) -> Result:
        from metax_bench.run.measuring import measure
        from metax_bench.run.planning import planned, start
        from metax_bench.run.reporting import analyse

        if not (quoted := context.quotes.get(self.quote)):
            raise SettingsError(f"There is no open quote {self.quote!r}. Get a quote first; each runs once.")
        context.afford(most_calls(quoted.plan))
        del context.quotes[self.quote]
        suite, options = _asked(quoted.kind, quoted.settings, context)
        with planned(suite, options) as (plan, client):
            if _terms(plan) != _terms(quoted.plan):
                raise SettingsError("The data, the prices or the target have changed since the quote. Get a new one.")
            folder = start(plan, yes=True)
            measure(folder, suite, client, progress=context.progress, cancel=context.cancel)
        return result_of_run(analyse(folder), context, suite.name)
