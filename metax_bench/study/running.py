"""Running a study: check all of it, quote all of it, freeze every plan, and then measure run by run."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from metax_bench import plugins
from metax_bench.client.chat import MetaXClient
from metax_bench.client.group import ClientGroup, check_shared_headers
from metax_bench.client.options import RequestOptions
from metax_bench.client.targets import Target, open_target
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.plan import Plan, called_models
from metax_bench.evidence.prices import common_currency
from metax_bench.language import Language
from metax_bench.load.budget import cost_in_words, most_cost, quote, spent
from metax_bench.load.remaining import remaining
from metax_bench.report.sentences import quotation
from metax_bench.run.measuring import check_ahead, measure, refuse_change, resume
from metax_bench.run.planning import agree, make_plan, start
from metax_bench.run.reporting import Run, analyse
from metax_bench.study.file import StudyFile, StudyRun
from metax_bench.study.members import note_finished
from metax_bench.study.options import StudyOptions
from metax_bench.study.plan import STUDY, Member, StudySettings, add_member, study_plan

LOCAL = "local"  # the target of a suite that calls none


@dataclasses.dataclass
class PlannedRun:
    asked: StudyRun
    plan: Plan
    client: MetaXClient | ClientGroup | None


@dataclasses.dataclass
class PlannedStudy:
    plan: Plan
    runs: dict[str, PlannedRun]

    @property
    def most_cost(self) -> dict[str, float] | None:
        totals = Counter[str]()
        for costs in (most_cost(run.plan) for run in self.runs.values()):
            if costs is None:
                return None
            totals.update(costs)
        return dict(totals)

    def left_of(self, folder: RunFolder) -> "PlannedStudy":
        """What an unfinished study still lacks, for quoting."""
        owed = {name: run for name, run in folder.runs().items() if not run.sealed}
        return PlannedStudy(
            self.plan, {n: dataclasses.replace(self.runs[n], plan=remaining(run)) for n, run in owed.items()}
        )

    @property
    def calls(self) -> int:
        return sum(run.plan.max_calls for run in self.runs.values())

    def quote(self) -> str:
        cost = cost_in_words(self.most_cost)
        each = [f"{name}: {quote(run.plan)}" for name, run in self.runs.items()]
        return "\n".join([*each, f"In all, that is at most {self.calls:,} calls. Its cost is {cost}."])


def _plan_run(
    asked: StudyRun, targets: dict[str, Target], options: StudyOptions, say: Language, stack: contextlib.ExitStack
) -> PlannedRun:
    own, request = asked.options, RequestOptions(**asked.options.given())
    check_shared_headers(request, len(asked.targets))
    reached = (
        dataclasses.replace(targets[name], options=targets[name].options.under(request)) for name in asked.targets
    )
    clients = [stack.enter_context(MetaXClient(target)) for target in reached]
    client = ClientGroup(clients) if len(clients) > 1 else next(iter(clients), None)
    plan = make_plan(
        asked.suite,
        client,
        own.models,
        language=say,
        label=own.label,
        thresholds=own.thresholds,
        prices=options.prices,
        probes=own,
    )
    return PlannedRun(asked, plan, client)


@contextlib.contextmanager
def planned_study(study: StudyFile, options: StudyOptions) -> Iterator[PlannedStudy]:
    """Reach every target and plan every run. Nothing is paid for, and nothing is written."""
    say, targets = Language(options.language or study.language), dict[str, Target]()
    members: list[Member] = []
    runs: dict[str, PlannedRun] = {}
    with contextlib.ExitStack() as stack:
        for name, spec in study.targets.items():
            with study.at("targets", name):
                targets[name] = dataclasses.replace(stack.enter_context(open_target(spec)), name=name)
                with MetaXClient(targets[name]) as client:
                    client.log.check()
                    client.models()
        endpoints = {name: target.published() for name, target in targets.items()}
        for index, asked in enumerate(study.runs):
            with study.at("runs", index):
                run = _plan_run(asked, targets, options, say, stack)
                check_ahead(run.plan, options.budget if run.plan.max_calls else None)
            names = {key: endpoint.name or LOCAL for key, endpoint in run.plan.endpoints.items()}
            add_member(members, asked.name, run.plan, run.plan.models, names)
            runs[members[-1].name] = run
            endpoints |= {} if asked.targets else {LOCAL: run.plan.target}
        _check_need(study)
        if options.budget is not None:
            paid = [run.plan for run in runs.values() if run.plan.max_calls]
            prices = {model: price for plan in paid for model, price in plan.prices.items()}
            common_currency(prices, [model for plan in paid for model in called_models(plan.work)])
        settings = StudySettings(title=study.title, baseline=next(iter(targets)), need=study.need, runs=members)
        yield PlannedStudy(study_plan(settings, endpoints, say, options.budget), runs)


def _check_need(study: StudyFile) -> None:
    with study.at("need"):
        if study.need and not any(plugins.optional("studies", run.suite.evaluator) for run in study.runs):
            raise SettingsError(
                "need is worked out from a run that applies load within limits. Add one, or leave need out"
            )


def _begin(planned: PlannedStudy, options: StudyOptions, ask: Callable[[str], bool] | None) -> RunFolder:
    if not (options.yes or options.budget is not None):
        agree([run.plan for run in planned.runs.values()], planned.quote(), ask)
    folder = start(planned.plan, options.out, yes=True, timestamp=options.timestamp)
    for name, run in planned.runs.items():
        RunFolder.create(run.plan, folder.runs_dir / name)
    return folder


def taken_up(planned: PlannedStudy, path: Path) -> RunFolder:
    """An unfinished study's folder, once the file has been found to ask for the same."""
    folder = RunFolder.open(path)
    folder.check_open()

    def terms(plan: Plan) -> dict[str, object]:
        settings = StudySettings.of(plan)
        runs = [(member.name, member.models) for member in settings.runs]
        hardware = {name: msgspec.to_builtins(target.hardware) for name, target in plan.targets.items()}
        return {**msgspec.structs.asdict(settings), "runs": runs, "hardware": hardware}

    if folder.plan.provenance.suite != STUDY:
        raise SettingsError(f"{folder} is not a study. Use metax-bench run {folder.plan.provenance.suite} --resume.")
    refuse_change(f"Cannot resume {folder}", terms(folder.plan), terms(planned.plan))
    for name, run in folder.runs().items():
        if not run.sealed:
            resume(run, planned.runs[name].plan)
    return folder


def _measure_runs(folder: RunFolder, planned: PlannedStudy, budget: float | None) -> list[Flag]:
    """Measure the runs that are owed, and say why that ended early, if it did."""
    runs = folder.runs()
    for name, each in planned.runs.items():
        if not (run := runs[name]).sealed:
            others = (other for other in runs.values() if other is not run)
            left = max(0.0, budget - sum(map(spent, others))) if budget is not None and run.plan.max_calls else None
            outcome = measure(run, each.asked.suite, each.client, budget=left, probes=each.asked.options)
            if not analyse(run, folder.plan.language).seal_sha256:
                return [Flag.of("run_stopped", run=name, flags=[quotation(run.plan, each) for each in outcome.reasons])]
        note_finished(folder, name)
    return []


def measure_study(
    study: StudyFile,
    options: StudyOptions,
    ask: Callable[[str], bool] | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> RunFolder:
    """Make the calls that a new or `resume`d study lacks. An interrupt ends it early, and leaves it open."""
    with planned_study(study, options) as planned:
        folder = taken_up(planned, options.resume) if options.resume else _begin(planned, options, ask)
        announce(f"{planned.left_of(folder).quote()}\nEvidence: {folder}")
        with folder.exclusive():
            folder.observe("outcome", Outcome(reasons=[Flag("killed")]))
            try:
                reasons = _measure_runs(
                    folder, planned, folder.plan.budget if options.budget is None else options.budget
                )
            except KeyboardInterrupt:
                reasons = [Flag("interrupted")]
            folder.observe("outcome", Outcome(reasons=reasons))
    return folder


def run_study(study: StudyFile, options: StudyOptions | None = None, ask: Callable[[str], bool] | None = None) -> Run:
    """Measure, report and seal a study."""
    options = options or StudyOptions()
    return analyse(measure_study(study, options, ask), options.language, timestamp=options.timestamp)
