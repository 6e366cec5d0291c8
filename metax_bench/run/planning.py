"""Step one: say what will be called, and freeze that in a new folder. Nothing is paid for."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench.analysis.thresholds import Thresholds, read_thresholds
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.client.group import ClientGroup, open_targets
from metax_bench.client.options import INPUT_ONLY_APIS, RequestOptions
from metax_bench.client.shaping import most_tokens_under
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import pretty_json, timestamp as now, write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Endpoint, Plan, Provenance, called_models
from metax_bench.evidence.prices import Price, common_currency, read_prices
from metax_bench.evidence.release import implementation, machine
from metax_bench.evidence.signing import signing_key
from metax_bench.evidence.summary import COST_MEASUREMENTS
from metax_bench.evidence.timestamps import request_token
from metax_bench.language import language_of
from metax_bench.load.budget import quote
from metax_bench.load.process import allow_streams
from metax_bench.run.options import RunOptions
from metax_bench.suites.base import Suite

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

MOST_CALLS_UNASKED = 200
_OF_CALLS = ("api_key_env", "proxy", "prices", "budget")


def make_plan(
    suite: Suite,
    client: "MetaXClient | ClientGroup | None",
    models: Sequence[str] = (),
    *,
    language: str = "en",
    label: str = "",
    thresholds: Thresholds | None = None,
    prices: Path | None = None,
    budget: float | None = None,
    probes: ProbeOptions | None = None,
) -> Plan:
    """Check the settings and say what will be called. Nothing is paid for, and nothing is written."""
    clients, probes = ClientGroup.of(client) if client else None, probes or ProbeOptions()
    chosen = clients.choose_models(models, suite.assisting_models()) if clients else list(models)
    probes.of_targets(clients)
    asked = [each.target.options for each in clients.clients.values()] if clients else []
    if suite.needs_text and (api := next((each.api for each in asked if each.api in INPUT_ONLY_APIS), None)):
        raise SettingsError(f"{suite.name} reads the text of replies, and --api {api} gives none.")
    work = suite.resolve(chosen, client)
    allow_streams(work.streams * (len(clients.clients) if clients else 1))
    called = called_models(work.blocks)
    known = _prices(clients, called, prices) if clients else {}
    target, targets = clients.published() if clients else (Endpoint(kind="local", url=None, attribution="declared"), {})
    if budget is not None:
        common_currency(known, called)
    measurable = [*work.measurements, *COST_MEASUREMENTS, *probes.measurements]
    plan = Plan(
        run_id=uuid.uuid4().hex,
        created=now(),
        label=label,
        language=language_of(language),
        provenance=Provenance(
            suite=suite.name,
            suite_version=suite.version,
            evaluator=suite.evaluator,
            data_sha256=work.data_sha256,
            unmodified=work.unmodified and not any(each.of_body.keys() - {"no_stream"} for each in asked),
            scaffold=work.scaffold,
        ),
        target=target,
        targets=targets,
        models=chosen or list(dict.fromkeys(block.model for block in work.blocks)),
        settings=suite.settings(),
        sample_settings=list(suite.sample_settings),
        timeout_s=clients.first.timeout_s if clients else None,
        work=work.blocks,
        tokens_per_call=work.tokens_per_call and most_tokens_under(work.tokens_per_call, asked),
        prices=known,
        budget=budget,
        thresholds=read_thresholds(thresholds, measurable, (b.group for b in work.blocks)) if thresholds else {},
        machine=machine(),
        implementation=implementation(),
    )
    try:
        return msgspec.json.decode(msgspec.json.encode(plan), type=Plan)  # as it will read back: tuples become lists
    except (UnicodeError, msgspec.ValidationError) as error:
        raise SettingsError(f"The settings cannot be written as JSON: {error}.") from None


def price_table(client: "MetaXClient", path: Path | None, models: Sequence[str]) -> dict[str, Price]:
    """A target's prices. Where its server is launched at a price an hour, the calls of `models` cost nothing more."""
    launch = client.target.launch
    if not launch or launch.price_per_hour is None or not launch.currency:
        return read_prices(client.target.services, path)
    source = f"{launch.price_per_hour:g} {launch.currency}/h"
    table = dict.fromkeys(models, Price(currency=launch.currency, date="as declared", source=source, per_call=0))
    if path or client.target.attribution != "simulated":  # the simulator's own prices are made up
        table |= read_prices(client.target.services, path)
    if other := next((price.currency for price in table.values() if price.currency != launch.currency), None):
        raise SettingsError(f"The server's time is priced in {launch.currency}, and its calls in {other}. Use one.")
    return table


def _prices(clients: ClientGroup, models: list[str], path: Path | None) -> dict[str, Price]:
    """Each model at the prices of its own target."""
    routes = {name: clients.route(name) for name in models}
    tables = {
        name: price_table(client, path, [model for _, model, target in routes.values() if target == name])
        for name, client in clients.clients.items()
    }
    return {name: tables[target][model] for name, (_, model, target) in routes.items() if model in tables[target]}


def agree(plans: Sequence[Plan], quoted: str, ask: Callable[[str], bool] | None) -> None:
    """Raise unless the plans are small, or free, or the user agrees to them."""
    blocks = ((block, plan.endpoints[plan.split(block.model)[1]]) for plan in plans for block in plan.work)
    paid = sum(b.count for b, to in blocks if b.billed or (b.kind == "call" and to.keyed and not to.launch))
    if paid > MOST_CALLS_UNASKED and not (ask and ask(quoted)):
        raise SettingsError(f"{quoted} To agree to that, pass --yes or --budget (in a notebook, yes = True).")


def start(
    plan: Plan,
    out: Path | str | None = None,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    timestamp: str | None = None,
) -> RunFolder:
    """Freeze a plan in a new folder. A large plan for a keyed target needs a yes, a budget, or `ask` to agree."""
    if not (yes or plan.budget is not None):
        agree([plan], quote(plan), ask)
    signing_key()
    token = request_token(timestamp, pretty_json(plan)) if timestamp else None
    folder = RunFolder.create(plan, out)
    if token:
        write_file(folder.plan_token_file, token)
    return folder


@contextlib.contextmanager
def planned(suite: Suite, options: RunOptions) -> Iterator[tuple[Plan, "MetaXClient | ClientGroup | None"]]:
    """The plan that a suite and its options give, and the client that will carry it out."""
    if options.resume:
        suite.resuming(RunFolder.open(options.resume).plan)
    own = suite.settings()  # one of the same name has taken the flag, as a scored suite's temperature does
    request = RequestOptions(**{name: value for name, value in options.given().items() if own.get(name) != value})
    with contextlib.ExitStack() as stack:
        client = None
        if suite.needs_target:
            earlier = RunFolder.open(options.resume).plan.endpoints.values() if options.resume else ()
            if any(endpoint.kind == "local" for endpoint in earlier):  # or the default target would be called
                raise SettingsError(f"{options.resume} called no endpoint. To resume it, name all its files again.")
            frozen = {endpoint.name: endpoint for endpoint in earlier}
            targets = open_targets(options.target, options.api_key_env, options.proxy, request, frozen)
            client = stack.enter_context(targets)
        else:
            unused = [*request.given(), *(name for name in _OF_CALLS if getattr(options, name) not in (None, ()))]
            unused += [] if options.target in ((), ("local",), ("sim",)) else ["target"]
            if unused:
                raise SettingsError(f"{suite.name} calls no endpoint. Leave out --{unused[0].replace('_', '-')}.")
        plan = make_plan(
            suite,
            client,
            options.models,
            language=options.language,
            label=options.label,
            thresholds=options.thresholds,
            prices=options.prices,
            budget=options.budget,
            probes=options,
        )
        yield plan, client
