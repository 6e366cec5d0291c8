"""Planning a study: check all of it and quote all of it. No server is started."""

import contextlib
import copy
import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from metax_bench import plugins
from metax_bench.client.chat import MetaXClient
from metax_bench.client.group import ClientGroup, by_target, check_shared_headers, split_name
from metax_bench.client.options import RequestOptions
from metax_bench.client.targets import Target, open_target
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.paths import portable_name
from metax_bench.evidence.plan import Launch, Plan, called_models
from metax_bench.evidence.record import AT, qualified
from metax_bench.language import Language
from metax_bench.launch.permission import launching
from metax_bench.load.budget import cost_in_words, most_cost, quote
from metax_bench.load.remaining import remaining
from metax_bench.run.measuring import check_ahead
from metax_bench.run.planning import make_plan
from metax_bench.study.file import StudyFile, StudyRun
from metax_bench.study.members import seals_in
from metax_bench.study.options import StudyOptions
from metax_bench.study.plan import Member, StudySettings, add_member, study_plan, terms_of, unused
from metax_bench.study.starts import Starts
from metax_bench.text import one_line

LOCAL = "local"  # the target of a suite that calls none
LONGEST_FOLDER_NAME = 80  # characters; a Chinese one takes three of a name's 255 bytes


@dataclasses.dataclass
class PlannedRun:
    """The plan of a run on one target `alone` is a draft. It is made again, with a client, once that target is up."""

    asked: StudyRun
    plan: Plan
    client: MetaXClient | ClientGroup | None
    alone: str | None = None


def without_rent(plan: Plan) -> Plan:
    """A server's hours are quoted once for all its runs."""

    def free(launch: Launch | None) -> Launch | None:
        return launch and replace(launch, price_per_hour=None)

    targets = {name: replace(each, launch=free(each.launch)) for name, each in plan.targets.items()}
    return replace(plan, target=replace(plan.target, launch=free(plan.target.launch)), targets=targets)


@dataclasses.dataclass
class PlannedStudy:
    file: StudyFile
    plan: Plan
    runs: dict[str, PlannedRun]
    targets: dict[str, Target]  # the launched ones have not been started

    @property
    def launches(self) -> dict[str, Launch]:
        """The servers that these runs need."""
        needed = {run.alone for run in self.runs.values()}
        return {name: target.launch for name, target in self.targets.items() if target.launch and name in needed}

    @property
    def most_cost(self) -> dict[str, float] | None:
        totals = Counter[str]()
        for costs in (most_cost(without_rent(run.plan)) for run in self.runs.values()):
            if costs is None:
                return None
            totals.update(costs)
        for launch in (launch for launch in self.launches.values() if launch.price_per_hour):
            if not launch.max_hours:
                return None
            totals.update({launch.currency or "": (launch.price_per_hour or 0) * launch.max_hours})
        return dict(totals)

    def left_of(self, folder: RunFolder) -> "PlannedStudy":
        """What an unfinished study still lacks, for quoting."""
        begun, finished, starts, left = folder.runs(), seals_in(folder), Starts.read(folder), {}
        for member in (member for member in StudySettings.of(folder.plan).runs if member.name not in finished):
            run, planned = begun.get(member.name), self.runs[member.name]
            if not run or run.plan.run_id not in starts.run_ids(member):
                left[member.name] = planned
            elif not run.sealed:
                left[member.name] = dataclasses.replace(planned, plan=remaining(run))
        return dataclasses.replace(self, runs=left)

    @property
    def calls(self) -> int:
        return sum(run.plan.max_calls for run in self.runs.values())

    def quote(self) -> str:
        lines = [f"{name}: {quote(run.plan)}" for name, run in self.runs.items() if not run.alone]
        for target in (name for name in self.targets if any(run.alone == name for run in self.runs.values())):
            own = [run for run in self.runs.values() if run.alone == target]
            calls = ", ".join(f"{run.plan.max_calls:,} for {run.asked.name}" for run in own)
            place = one_line(self.plan.targets[target].place or "the simulator")
            lines.append(
                f"{target}: {'Starts' if target in self.launches else 'Calls'} {place}. Calls, at most: {calls}."
            )
        starts = f", and {len(self.launches):,} starts of a server, one at a time" if len(self.launches) > 1 else ""
        cost = cost_in_words(self.most_cost)
        return "\n".join([*lines, f"In all, that is at most {self.calls:,} calls{starts}. Its cost is {cost}."])


def client_of(
    asked: StudyRun, targets: Mapping[str, Target], stack: contextlib.ExitStack
) -> MetaXClient | ClientGroup | None:
    request = RequestOptions(**asked.options.given())
    reached = (
        dataclasses.replace(targets[name], options=targets[name].options.under(request)) for name in asked.targets
    )
    clients = [stack.enter_context(MetaXClient(target)) for target in reached]
    return ClientGroup(clients) if len(clients) > 1 else next(iter(clients), None)


def plan_run(asked: StudyRun, client: MetaXClient | ClientGroup | None, options: StudyOptions, say: Language) -> Plan:
    own = asked.options
    return make_plan(
        asked.suite,
        client,
        own.models,
        language=say,
        label=own.label,
        thresholds=own.thresholds,
        prices=options.prices,
        probes=own,
    )


def _target_and_model(wanted: str, names: Sequence[str]) -> tuple[str | None, str]:
    """The parts of TARGET=MODEL, or of a qualified name."""
    model, _, target = wanted.rpartition(AT)
    return next(
        (parts for parts in (split_name(wanted), (target, model)) if parts[0] in names and parts[1]), (None, wanted)
    )


def _judges(study: StudyFile, asked: StudyRun, targets: Mapping[str, Target]) -> list[str]:
    """The targets of the models that assist. They must be up throughout, unless a run has no other target."""
    if len(asked.targets) == 1 or not (assisting := asked.suite.assisting_models()):
        return []
    running = [name for name in asked.targets if name not in study.launched]
    names = [*asked.targets, *map(study.entry_of, asked.targets)]
    if not running or any(_target_and_model(model, names)[0] not in (None, *running) for model in assisting):
        raise SettingsError(
            f"{assisting[0]} must answer while each target is measured, and launched targets are up one at a time. "
            "Give it a target that is already running"
        )
    with contextlib.ExitStack() as stack:
        client = client_of(dataclasses.replace(asked, targets=running), targets, stack)
        assert client
        group = ClientGroup.of(client)
        return list(dict.fromkeys(group.client_for(group.find_model(model)).target.name or "" for model in assisting))


def _apart(study: StudyFile, asked: StudyRun, targets: Mapping[str, Target]) -> dict[str, StudyRun]:
    """A run that has a launched target, as one run for each target. A sweep's name stands for all its combinations."""
    judges, entries, found = _judges(study, asked, targets), list(dict.fromkeys(map(study.entry_of, asked.targets))), {}
    wanted = [_target_and_model(model, [*asked.targets, *entries]) for model in asked.options.models]
    exporters = by_target("--mx-exporter", asked.options.mx_exporter, entries, shared=False)
    for name in (name for name in study.targets if name in asked.targets):
        own = name, study.entry_of(name), *([] if name in judges else [None])
        models = tuple(model for target, model in wanted if target in own)
        if models or name not in judges:
            exporter = (f"{name}={url}",) if (url := exporters.get(study.entry_of(name))) else ()
            options = dataclasses.replace(
                asked.options, models=tuple(f"{name}={m}" for m in models), mx_exporter=exporter
            )
            found[name] = dataclasses.replace(asked, options=options, targets=list(dict.fromkeys([name, *judges])))
    return found


def _drafts(
    study: StudyFile, asked: StudyRun, targets: Mapping[str, Target], options: StudyOptions, say: Language
) -> Iterator[PlannedRun]:
    for name, own in _apart(study, asked, targets).items():
        with contextlib.ExitStack() as stack:
            fresh = dataclasses.replace(own, suite=copy.deepcopy(own.suite))  # planning fills a suite in
            yield PlannedRun(own, plan_run(fresh, client_of(own, targets, stack), options, say), None, name)


def _member_of(run: PlannedRun, benchmark: str, taken: Sequence[str]) -> Member:
    served = {own: run.plan.split(own)[0] for own in run.plan.models}
    return Member(
        name=unused(portable_name(f"{benchmark}-{run.alone}"[-LONGEST_FOLDER_NAME:].strip(".-")), taken),
        benchmark=benchmark,
        evaluator=run.plan.provenance.evaluator,
        run_id=run.plan.run_id,
        models={own: qualified(name, run.alone) for own, name in served.items()},
        alone=run.alone,
    )


def _open_targets(study: StudyFile, stack: contextlib.ExitStack) -> dict[str, Target]:
    targets = {}
    for name, spec in study.targets.items():
        with study.at("targets", study.entry_of(name)), launching(start=False):
            targets[name] = dataclasses.replace(
                stack.enter_context(open_target(spec, *study.access_to(name))), name=name
            )
            with MetaXClient(targets[name]) as client:
                client.log.check()
                client.models()
    return targets


@contextlib.contextmanager
def planned_study(study: StudyFile, options: StudyOptions) -> Iterator[PlannedStudy]:
    """Reach every target that is running, and plan every run. Nothing is started, paid for or written."""
    say, runs = Language(options.language or study.language), dict[str, PlannedRun]()
    settings = StudySettings(title=study.title, baseline=next(iter(study.targets), LOCAL), need=study.need)
    members = settings.runs
    for begun in RunFolder.open(options.resume).runs().values() if options.resume else ():
        for suite in (run.suite for run in study.runs if run.suite.name == begun.plan.provenance.suite):
            suite.resuming(begun.plan)  # every run is planned again, beside what any of them left behind
    with contextlib.ExitStack() as stack:
        targets = _open_targets(study, stack)
        endpoints = {name: target.published() for name, target in targets.items()}
        for index, asked in enumerate(study.runs):
            with study.at("runs", index):
                check_shared_headers(
                    RequestOptions(**asked.options.given()), len({*map(study.entry_of, asked.targets)})
                )
                if study.launched.keys() & asked.targets:
                    benchmark = unused(asked.name, [member.benchmark for member in members])
                    for run in _drafts(study, asked, targets, options, say):
                        check_ahead(run.plan, options.budget)
                        members.append(_member_of(run, benchmark, list(runs)))
                        runs[members[-1].name] = run
                        settings.asked.setdefault(benchmark, terms_of(run.plan))
                    continue
                client = client_of(asked, targets, stack)
                run = PlannedRun(asked, plan_run(asked, client, options, say), client)
                check_ahead(run.plan, options.budget if run.plan.max_calls else None)
            names = {key: endpoint.name or LOCAL for key, endpoint in run.plan.endpoints.items()}
            add_member(members, asked.name, run.plan, run.plan.models, names)
            runs[members[-1].name] = run
            endpoints |= {} if asked.targets else {LOCAL: run.plan.target}
        _check_need(study)
        if options.budget is not None:
            check_one_currency([run.plan for run in runs.values()])
        settings.launched = {
            name: each for name, each in study.launched.items() if any(m.alone == name for m in members)
        }
        yield PlannedStudy(study, study_plan(settings, endpoints, say, options.budget), runs, targets)


def check_one_currency(plans: Sequence[Plan]) -> None:
    """A server that is paid by the hour gives its calls a price of 0, in its currency."""
    currencies = {
        plan.prices[model].currency for plan in plans for model in called_models(plan.work) if model in plan.prices
    }
    if len(currencies) > 1:
        raise SettingsError(f"--budget needs one currency, and the prices are in {' and '.join(sorted(currencies))}.")


def _check_need(study: StudyFile) -> None:
    with study.at("need"):
        if study.need and not any(plugins.optional("studies", run.suite.evaluator) for run in study.runs):
            raise SettingsError(
                "need is worked out from a run that applies load within limits. Add one, or leave need out"
            )
