"""The five steps of every run: plan, measure, evaluate, report, seal. `benchmark` takes them all."""

import contextlib
import dataclasses
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench import plugins
from metax_bench.analysis.thresholds import read_thresholds
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.attribution.probes.watch import watching
from metax_bench.config import settings
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import pretty_json, timestamp as now, write_file
from metax_bench.evidence.folder import KILLED, Outcome, RunFolder
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.plan import Endpoint, Plan, Provenance, called_models
from metax_bench.evidence.prices import common_currency, read_prices
from metax_bench.evidence.seal import seal
from metax_bench.evidence.signing import signing_key
from metax_bench.evidence.summary import COST_MEASUREMENTS, Summary
from metax_bench.evidence.timestamps import request_token
from metax_bench.language import language_of
from metax_bench.load.budget import quote
from metax_bench.load.job import Job, Progress
from metax_bench.load.limits import allow_streams, short_collections
from metax_bench.run.machine import implementation, machine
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
    client: "MetaXClient | None",
    models: Sequence[str] = (),
    *,
    language: str = "en",
    label: str = "",
    thresholds: Path | None = None,
    prices: Path | None = None,
    budget: float | None = None,
    probes: ProbeOptions | None = None,
) -> Plan:
    """Check the settings and say what will be called. Nothing is paid for, and nothing is written."""
    chosen = client.choose_models(models) if client else list(models)
    probes = probes or ProbeOptions()
    probes.check_target(client.target if client else None)
    work = suite.resolve(chosen, client)
    allow_streams(work.streams)
    called = called_models(work.blocks)
    known = read_prices(client.target.service, prices) if client else {}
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
        target=client.target.published() if client else Endpoint(kind="local", url=None, attribution="declared"),
        models=chosen or list(dict.fromkeys(block.model for block in work.blocks)),
        settings=suite.settings(),
        sample_settings=list(suite.sample_settings),
        timeout_s=client.timeout_s if client else None,
        work=work.blocks,
        tokens_per_call=work.tokens_per_call,
        prices={model: known[model] for model in called if model in known},
        budget=budget,
        thresholds=read_thresholds(thresholds, measurable) if thresholds else {},
        machine=machine(),
        implementation=implementation(),
    )
    try:
        return msgspec.json.decode(msgspec.json.encode(plan), type=Plan)  # as it will read back: tuples become lists
    except (UnicodeError, msgspec.ValidationError) as error:
        raise SettingsError(f"The settings cannot be written as JSON: {error}.") from None


def start(
    plan: Plan,
    out: Path | str | None = None,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    timestamp: str | None = None,
) -> RunFolder:
    """Freeze a plan in a new folder. A large plan for a keyed target needs a yes, a budget, or `ask` to agree."""
    costly = (plan.max_calls if plan.target.keyed else 0) + plan.billed_operations > MOST_CALLS_UNASKED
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
        facets = of.facets()
        target = {name: facets["environment"][name] for name in ("kind", "url", "proxy")}
        return {**of.settings, **facets["benchmark"], **target, "models": of.models, "work": of.work}

    before, after = terms(folder.plan), terms(plan)
    if plan.thresholds:  # left out, the frozen ones hold
        before["--assert"], after["--assert"] = folder.plan.thresholds, plan.thresholds
    if changed := next((name for name in before | after if before.get(name) != after.get(name)), None):
        change = "" if changed == "work" else f" from {before.get(changed)!r} to {after.get(changed)!r}"
        raise SettingsError(f"Cannot resume {folder}: {changed} has changed{change}. Restore it, or start a new run.")
    return folder


def measure(
    folder: RunFolder,
    suite: Suite,
    client: "MetaXClient | None",
    *,
    budget: float | None = None,
    probes: ProbeOptions | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Outcome:
    """Make the calls that the folder still lacks. This is the only paid step; an interrupt ends it early."""
    with folder.exclusive():
        if budget is not None:
            common_currency(folder.plan.prices, called_models(folder.plan.work))
        log = client.log if client else DailyLog(settings.log_dir())
        log.check()
        with contextlib.nullcontext(progress) if progress else progress_bar() as show, short_collections():
            job = Job(
                folder, RunWriter(folder, log), client, show, cancel, folder.plan.budget if budget is None else budget
            )
            folder.observe("outcome", Outcome(KILLED))
            try:
                with watching(folder, client, probes):
                    suite.prepare(job)
                    suite.run(job)
                    job.tick()
            except KeyboardInterrupt:
                job.stop("It was interrupted.")
        outcome = Outcome(job.stopped or " ".join(job.refused.values()) or None)
        folder.observe("outcome", outcome)
        return outcome


def evaluate(evidence: "Evidence") -> "Evaluation":
    """What the plan's evaluator makes of the evidence."""
    evaluation: Evaluation = plugins.load("evaluators", evidence.plan.provenance.evaluator)(evidence)
    return evaluation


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
    from metax_bench.analysis.evaluation import Evidence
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
        return Run(folder, summary, conclude(folder, seal_partial, timestamp))


def conclude(folder: RunFolder, seal_partial: bool = False, timestamp: str | None = None) -> str | None:
    """Seal a reported run, and return the digest to publish. An unfinished run stays open; a bare log has no seal."""
    return seal(folder, timestamp) if folder.plan.work and (folder.summary.finished or seal_partial) else None


@contextlib.contextmanager
def planned(suite: Suite, options: RunOptions) -> Iterator[tuple[Plan, "MetaXClient | None"]]:
    """The plan that a suite and its options give, and the client that will carry it out."""
    with contextlib.ExitStack() as stack:
        client = None
        if suite.needs_target:
            from metax_bench.client.chat import MetaXClient

            client = MetaXClient(options.target, api_key_env=options.api_key_env, proxy=options.proxy)
            stack.enter_context(client)
        elif options.target not in (None, "local", "sim"):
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
            client.log.check()
        if options.resume:
            folder = resume(RunFolder.open(options.resume), plan)
        else:
            folder = start(plan, options.out, options.yes, ask, options.timestamp)
        measure(folder, suite, client, budget=options.budget, probes=options, progress=progress, cancel=cancel)
    return analyse(folder, options.language, options.output, timestamp=options.timestamp)
