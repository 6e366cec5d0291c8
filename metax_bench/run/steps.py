"""The five steps of every run: plan, measure, evaluate, report, seal. `benchmark` takes them all."""

import contextlib
import dataclasses
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench.analysis.defaults import with_defaults
from metax_bench.analysis.thresholds import Thresholds, read_thresholds
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.attribution.probes.watch import watching
from metax_bench.client.group import ClientGroup, open_targets
from metax_bench.config import settings
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import pretty_json, timestamp as now, write_file
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.plan import Endpoint, Plan, Provenance, called_models
from metax_bench.evidence.prices import Price, common_currency, read_prices
from metax_bench.evidence.release import implementation, machine
from metax_bench.evidence.seal import seal
from metax_bench.evidence.signing import signing_key
from metax_bench.evidence.summary import COST_MEASUREMENTS, Summary
from metax_bench.evidence.timestamps import request_token
from metax_bench.language import Language, language_of
from metax_bench.load.budget import quote
from metax_bench.load.job import Job, Progress
from metax_bench.load.process import allow_streams, short_collections
from metax_bench.report.sentences import Sentences
from metax_bench.run.options import RunOptions
from metax_bench.run.progress import progress_bar
from metax_bench.run.reopen import reopen as reopen
from metax_bench.suites.base import Suite

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evaluation, Evidence
    from metax_bench.client.chat import MetaXClient

MOST_CALLS_UNASKED = 200


@dataclasses.dataclass
class Run:
    """A run that has been reported. `seal_sha256` is None while it stays open for resuming."""

    folder: RunFolder
    summary: Summary
    seal_sha256: str | None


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
            unmodified=work.unmodified,
            scaffold=work.scaffold,
        ),
        target=target,
        targets=targets,
        models=chosen or list(dict.fromkeys(block.model for block in work.blocks)),
        settings=suite.settings(),
        sample_settings=list(suite.sample_settings),
        timeout_s=clients.first.timeout_s if clients else None,
        work=work.blocks,
        tokens_per_call=work.tokens_per_call,
        prices=known,
        budget=budget,
        thresholds=read_thresholds(thresholds, measurable) if thresholds else {},
        machine=machine(),
        implementation=implementation(),
    )
    try:
        return msgspec.json.decode(msgspec.json.encode(plan), type=Plan)  # as it will read back: tuples become lists
    except (UnicodeError, msgspec.ValidationError) as error:
        raise SettingsError(f"The settings cannot be written as JSON: {error}.") from None


def _prices(clients: ClientGroup, models: list[str], path: Path | None) -> dict[str, Price]:
    """Each model at the prices of its own target."""
    tables = {name: read_prices(client.target.services, path) for name, client in clients.clients.items()}
    routes = {name: clients.route(name) for name in models}
    return {name: tables[target][model] for name, (_, model, target) in routes.items() if model in tables[target]}


def start(
    plan: Plan,
    out: Path | str | None = None,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    timestamp: str | None = None,
) -> RunFolder:
    """Freeze a plan in a new folder. A large plan for a keyed target needs a yes, a budget, or `ask` to agree."""
    keyed = (b.count for b in plan.work if b.kind == "call" and plan.endpoints[plan.split(b.model)[1]].keyed)
    costly = sum(keyed) + plan.billed_operations > MOST_CALLS_UNASKED
    if costly and not yes and plan.budget is None and not (ask and ask(quote(plan))):
        raise SettingsError(f"{quote(plan)} To agree to that, pass --yes or --budget (in a notebook, yes = True).")
    signing_key()
    token = request_token(timestamp, pretty_json(plan)) if timestamp else None
    folder = RunFolder.create(plan, out)
    if token:
        write_file(folder.plan_token_file, token)
    return folder


def resume(folder: RunFolder, plan: Plan) -> RunFolder:
    """An unfinished run's folder, once `plan` has been found to ask for the same work."""
    folder.check_open()

    def terms(of: Plan) -> dict[str, object]:
        routes = {
            f"{fact} of {name}" if name else fact: None
            if (fact, endpoint.kind) == ("url", "sim")
            else getattr(endpoint, fact)
            for name, endpoint in of.endpoints.items()
            for fact in ("kind", "url", "proxy")
        }
        of = with_defaults(of)
        return {**of.settings, **of.facets()["benchmark"], **routes, "models": of.models, "work": of.work}

    before, after = terms(folder.plan), terms(plan)
    if plan.thresholds:  # left out, the frozen ones hold
        before["--assert"], after["--assert"] = folder.plan.thresholds, plan.thresholds
    _refuse_change(f"Cannot resume {folder}", before, after)
    return folder


def _refuse_change(refusal: str, before: dict[str, object], after: dict[str, object]) -> None:
    if changed := next((name for name in before | after if before.get(name) != after.get(name)), None):
        change = "" if changed == "work" else f" from {before.get(changed)!r} to {after.get(changed)!r}"
        raise SettingsError(f"{refusal}: {changed} has changed{change}. Restore it, or start a new run.")


def _check_planned(folder: RunFolder, suite: Suite, clients: ClientGroup | None) -> None:
    """Or the calls of one suite, or to one target, would be published under the plan of another."""
    plan, refusal = with_defaults(folder.plan), f"Cannot measure under the plan in {folder}"
    _refuse_change(refusal, {"the suite": plan.provenance.suite}, {"the suite": suite.name})
    given = msgspec.json.decode(msgspec.json.encode(suite.settings()))
    _refuse_change(refusal, {name: plan.settings.get(name) for name in given}, given)
    if clients:
        reached = {name: client.target.published() for name, client in clients.clients.items()}
        planned, given = (
            {name: (each.attribution == "simulated" or each.url, each.proxy) for name, each in endpoints.items()}
            for endpoints in (plan.endpoints, reached)
        )
        if planned != given:
            raise SettingsError(f"{refusal}: it names another target. Use that one, or start a new run.")


def measure(
    folder: RunFolder,
    suite: Suite,
    client: "MetaXClient | ClientGroup | None",
    *,
    budget: float | None = None,
    probes: ProbeOptions | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Outcome:
    """Make the calls that the folder still lacks. This is the only paid step; an interrupt ends it early."""
    clients = ClientGroup.of(client) if client else None
    with folder.exclusive():
        _check_planned(folder, suite, clients)
        if budget is not None:
            common_currency(folder.plan.prices, called_models(folder.plan.work))
        log = clients.first.log if clients else DailyLog(settings.log_dir())
        log.check()
        with (
            contextlib.nullcontext(progress) if progress else progress_bar(folder.plan.language) as show,
            short_collections(),
        ):
            job = Job(
                folder, RunWriter(folder, log), client, show, cancel, folder.plan.budget if budget is None else budget
            )
            folder.observe("outcome", _outcome(folder.plan, [Flag("killed")]))
            try:
                with watching(folder, clients, probes):
                    suite.prepare(job)
                    suite.run(job)
                    job.tick()
            except KeyboardInterrupt:
                job.stop(Flag("interrupted"))
        outcome = _outcome(folder.plan, [job.stopped] if job.stopped else list(job.refused.values()))
        folder.observe("outcome", outcome)
        return outcome


def _outcome(plan: Plan, reasons: list[Flag]) -> Outcome:
    english = [Sentences.of(plan, Language.EN).flag(reason) for reason in reasons]
    return Outcome(" ".join(reason.message for reason in english) or None, english)


def write_report(folder: RunFolder, summary: Summary, evaluation: "Evaluation") -> None:
    """Write the summary, the items and the pages, with whichever figures the folder holds."""
    from metax_bench.report.files import report_files, write_files
    from metax_bench.report.summary import derived_files

    write_files(folder, derived_files(folder, summary, evaluation) | report_files(folder, summary))


def analyse(
    folder: RunFolder,
    language: str | None = None,
    output: Path | None = None,
    seal_partial: bool = False,
    timestamp: str | None = None,
) -> Run:
    """Evaluate and report an open run, and seal it if it is finished."""
    from metax_bench.analysis.evaluation import Evidence, evaluate
    from metax_bench.report.files import write_markdown_copy
    from metax_bench.report.layout import layout_for
    from metax_bench.report.summary import summarise

    with folder.exclusive():
        evidence = Evidence.load(folder, language, write_parquet=True)
        evaluation = evaluate(evidence)
        summary = summarise(evidence, evaluation)
        layout_for(folder.plan, summary).draw(evidence, folder.figures_dir)
        write_report(folder, summary, evaluation)
        if output:
            write_markdown_copy(folder, summary, output)
        return Run(folder, summary, _conclude(folder, seal_partial, timestamp, evidence))


def conclude(folder: RunFolder, seal_partial: bool = False, timestamp: str | None = None) -> str | None:
    """Seal a reported run, and return the digest to publish. An unfinished run stays open; a bare log has no seal."""
    return _conclude(folder, seal_partial, timestamp, None)


def _conclude(folder: RunFolder, seal_partial: bool, timestamp: str | None, loaded: "Evidence | None") -> str | None:
    from metax_bench.verify.audit import faults_if_sealed

    if not (folder.plan.work and (folder.summary.finished or seal_partial)):
        return None
    folder.check_open()
    if faults := faults_if_sealed(folder, loaded):
        raise EvidenceError(
            f"{folder} would not verify, so it stays unsealed. {faults[0]} "
            f"To report on its evidence afresh: metax-bench report {folder}"
        )
    return seal(folder, timestamp)


@contextlib.contextmanager
def planned(suite: Suite, options: RunOptions) -> Iterator[tuple[Plan, "MetaXClient | ClientGroup | None"]]:
    """The plan that a suite and its options give, and the client that will carry it out."""
    with contextlib.ExitStack() as stack:
        client = None
        if suite.needs_target:
            client = stack.enter_context(open_targets(options.target, options.api_key_env, options.proxy))
        elif options.target not in ((), ("local",), ("sim",)):
            raise SettingsError(f"{suite.name} calls no endpoint. Leave out --target.")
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


def benchmark(
    suite: Suite,
    options: RunOptions | None = None,
    *,
    ask: Callable[[str], bool] | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Run:
    """All five steps, for the interfaces other than the notebooks."""
    options = options or RunOptions()
    with planned(suite, options) as (plan, client):
        if client:
            ClientGroup.of(client).first.log.check()
        if options.resume:
            folder = resume(RunFolder.open(options.resume), plan)
        else:
            folder = start(plan, options.out, options.yes, ask, options.timestamp)
        measure(folder, suite, client, budget=options.budget, probes=options, progress=progress, cancel=cancel)
    return analyse(folder, options.language, options.output, timestamp=options.timestamp)
