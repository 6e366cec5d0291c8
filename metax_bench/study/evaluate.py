"""A study's evaluator. It reads nothing but its sealed runs, which `verify` checks in their turn."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.compare.pairing import ItemScores
from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.plan import Hardware, Plan
from metax_bench.evidence.record import Attribution, weakest
from metax_bench.evidence.summary import Measurement
from metax_bench.study.changes import BASELINE, change_measurements, changes_in
from metax_bench.study.decision import Decision, Facts, decide
from metax_bench.study.doubts import doubts_of_runs, overloads, sizing_doubts
from metax_bench.study.faults import plan_faults
from metax_bench.study.findings import findings_of
from metax_bench.study.members import FinishedRun, finished_runs, served_plan
from metax_bench.study.noise import Noise
from metax_bench.study.plan import StudySettings, is_about, page_names
from metax_bench.study.ranking import Ranking, final_choice, only_among
from metax_bench.study.sizing import Sizing, by_case
from metax_bench.study.spending import rents
from metax_bench.study.starts import Launches, Starts


def sizings_of(plan: Plan, runs: Sequence[FinishedRun]) -> list[Sizing]:
    points = by_case([(run.member.benchmark, point) for run in runs for point in run.load_points])
    need = StudySettings.of(plan).need
    return [
        Sizing(model, case, own, plan.endpoints[plan.split(model)[1]].hardware or Hardware(), need)
        for (case, model), own in points.items()
    ]


def _scores(run: FinishedRun) -> Iterator[Measurement]:
    """A scored run's first score, under one name for all suites."""
    first = next(read_lines(run.folder.items_file, ItemScores), ItemScores())
    scores = [measurement for measurement in run.overall() if measurement.name in first.scores]
    yield from (replace(score, name="study.score", official=False) for score in scores if score.name == scores[0].name)


def _gates(run: FinishedRun) -> Iterator[Measurement]:
    for own, model in run.member.models.items():
        if gates := [gate for gate in run.summary.gates if (gate.model, gate.target) == run.folder.plan.split(own)]:
            met = sum(gate.passed for gate in gates)
            yield Measurement(
                name="study.gates_met", model=model, group=run.member.benchmark, value=met, unit="", n=len(gates)
            )


def _facts(plan: Plan, measurements: list[Measurement], sizings: list[Sizing], findings: list[Finding]) -> Facts:
    """A suite's own claim, such as that of being the same model, is a gate that only a contradiction fails."""
    claims = [finding for finding in findings if "suite" in finding.params]
    refuted = {
        model for model in plan.models if any(c.verdict == "contradicted" and is_about(c, plan, model) for c in claims)
    }
    gates = [each for each in measurements if each.name == "study.gates_met"]
    failing = [
        each
        for each in measurements
        if each.name.endswith(".success_rate") and each.value == 0 and not each.name.startswith("study.")
    ]
    called = {
        model: name for model, name in page_names(plan).items() if plan.endpoints[plan.split(model)[1]].kind != "local"
    }
    return Facts(
        names=called,
        sizings=sizings,
        changes=changes_in(measurements),
        baselines={each.group or "": each.model or "" for each in measurements if each.name == BASELINE},
        barred=refuted | {each.model or "" for each in (*failing, *(gate for gate in gates if gate.value != gate.n))},
        gated={gate.group or "" for gate in gates},
        limited=bool(gates) or any(point.met is not None for sizing in sizings for point in sizing.points),
    )


def _verdicts(facts: Facts, decision: Decision, contest: Collection[str]) -> Iterator[Measurement]:
    def verdict(name: str, model: str, holds: bool, case: str | None = None) -> Measurement:
        return Measurement(name=f"study.{name}", model=model, group=case, value=int(holds), unit="", n=len(facts.names))

    for model in facts.names:
        yield verdict("recommended", model, model == decision.recommended)
        yield from [verdict("qualifies", model, model in decision.qualified)] if facts.limited or facts.barred else []
        yield from (
            verdict(f"leads.{decision.criterion}", model, model in best, case)
            for case, best in decision.leaders.items()
            if model in contest
        )


def _attributions(plan: Plan, runs: Sequence[FinishedRun], sweeps: Mapping[str, str]) -> dict[str, Attribution]:
    """Only its runs show that a launched server is the simulator. A combination without any is taken to be like the rest."""
    seen = [(model, run.summary.attribution_of(own)) for run in runs for own, model in run.member.models.items()]
    grades = {}
    for model in plan.models:
        own = [grade for each, grade in seen if each == model]
        like = [grade for each, grade in seen if model in sweeps and sweeps.get(each) == sweeps[model]]
        grades[model] = weakest([plan.endpoints[plan.split(model)[1]].attribution, *(own or like)])
    return grades


def evaluate(evidence: Evidence) -> Evaluation:
    runs, starts = finished_runs(evidence.folder), Starts.read(evidence.folder)
    plan, settings = served_plan(evidence.plan, runs), StudySettings.of(evidence.plan)
    finished = {run.member.name for run in runs}
    owed = [member for member in settings.runs if member.name not in finished and not starts.failure(member.alone)]
    if faults := list(plan_faults(plan, runs, owed if not evidence.folder.stop_reasons() else [])):
        return Evaluation([], faults=faults)
    sizings, sweeps = sizings_of(plan, runs), settings.sweeps_of(plan)
    measurements = [each for sizing in sizings if sizing.points[0].limits for each in sizing.measurements()]
    for run in runs:
        measurements += [*_scores(run), *_gates(run), *run.overall(), *run.headlines_by_group()]
    for benchmark in dict.fromkeys(run.member.benchmark for run in runs):
        measurements += change_measurements(
            [run for run in runs if run.member.benchmark == benchmark], settings.baseline
        )
    launches = Launches(plan, starts, finished, rents(evidence.folder))
    findings, grades = findings_of(plan, runs, evidence.say), _attributions(plan, runs, sweeps)
    facts = _facts(plan, measurements, sizings, findings)
    facts.barred |= launches.incomplete
    mixed = len({grades[model] == "simulated" for model in facts.names.keys() - launches.incomplete}) > 1
    unfinished = owed or any(run.summary.status == "partial" and not run.overload for run in runs)
    rankings: list[Ranking] = []
    if mixed or unfinished or (launches.incomplete and launches.incomplete >= facts.names.keys()):
        obstacle = Flag.of("undecided", case="simulated" if mixed else "unfinished" if unfinished else "all_failed")
        decision, contest = Decision(decide(facts).qualified, open=[obstacle]), list(facts.names)
    else:
        noise = Noise(runs)
        for name in dict.fromkeys(sweeps.values()):
            models = [model for model, sweep in sweeps.items() if sweep == name]
            rankings.append(Ranking(name, only_among(facts, models), noise))
        decision, contest = final_choice(facts, rankings)
    best = {each.decision.leader for each in rankings}
    doubts = [
        *decision.open,
        *([Flag("assembled")] if settings.assembled else []),
        *overloads(runs, facts.names),
        *launches.flags(facts.names),
        *sizing_doubts(sizings, facts.names, sweeps),
        *doubts_of_runs(sorted(runs, key=lambda run: best.isdisjoint(run.member.models.values()))),
    ]
    of_sweeps = [*(each for ranking in rankings for each in ranking.measurements()), *launches.measurements()]
    return Evaluation(
        [*_verdicts(facts, decision, contest), *of_sweeps, *measurements],
        doubts,
        findings=findings,
        attributions=grades if settings.launched else None,
    )
