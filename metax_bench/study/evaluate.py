"""A study's evaluator. It reads nothing but its sealed runs, which `verify` checks in their turn."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.compare.pairing import ItemScores
from metax_bench.evidence.flags import Fault, Finding, Flag
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.plan import Hardware, Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.report.sentences import quotation
from metax_bench.report.summary import stored_summary
from metax_bench.study.changes import BASELINE, change_measurements, changes_in
from metax_bench.study.decision import Decision, Facts, decide
from metax_bench.study.members import FinishedRun, finished_runs
from metax_bench.study.plan import StudySettings, is_about, page_names
from metax_bench.study.sizing import Sizing, by_case

MOST_DOUBTS_OF_A_KIND = 2  # from one run; its own report has them all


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


def _verdicts(facts: Facts, decision: Decision) -> Iterator[Measurement]:
    def verdict(name: str, model: str, holds: bool, case: str | None = None) -> Measurement:
        return Measurement(name=f"study.{name}", model=model, group=case, value=int(holds), unit="", n=len(facts.names))

    for model in facts.names:
        yield verdict("recommended", model, model == decision.recommended)
        yield from [verdict("qualifies", model, model in decision.qualified)] if facts.limited or facts.barred else []
        yield from (
            verdict(f"leads.{decision.criterion}", model, model in best, case)
            for case, best in decision.leaders.items()
        )


def _sizing_doubts(sizings: list[Sizing], names: dict[str, str]) -> Iterator[Flag]:
    limits = {sizing.case: sizing.points[0].limits for sizing in sizings if sizing.points[0].limits}
    for text in dict.fromkeys(limits.values()):
        shapes = [case for case in limits if limits[case] == text]
        yield Flag.of("limits", case="some" if len(shapes) < len(limits) else None, shapes=shapes, limits=text)
    sized = [sizing for sizing in sizings if sizing.best]
    if any((sizing.figures(sizing.best)["replicas"] or 0) > 1 for sizing in sized):
        yield Flag("replicas_add_up")
    for model, name in names.items():
        own = [sizing for sizing in sized if sizing.model == model]
        if shapes := [sizing.case for sizing in own if not sizing.missed]:
            yield Flag.of("limit_not_reached", name=name, shapes=shapes)
        if any(sizing.need and not sizing.figures(sizing.best)["cards_needed"] for sizing in own):
            yield Flag.of("unsized", case="kind" if own[0].hardware.cards else "cards", name=name)
    if sizings and all(point.met is None for sizing in sizings for point in sizing.points):
        yield Flag("no_limits")
    if any(sizing.hardware != Hardware() for sizing in sizings):
        yield Flag("declared_hardware")


def _doubts_of(run: FinishedRun) -> Iterator[Flag]:
    by_code: dict[str, list[Flag]] = {}
    for flag in run.summary.flags:
        by_code.setdefault(flag.code, []).append(flag)
    by_code.pop("simulated", None)
    for flags in by_code.values():
        shown, more = flags[:MOST_DOUBTS_OF_A_KIND], len(flags) - MOST_DOUBTS_OF_A_KIND
        quoted = [quotation(run.folder.plan, flag) for flag in shown]
        yield Flag.of("of_run", case="more" if more > 0 else None, run=run.member.name, more=more, flags=quoted)


def _findings(evidence: Evidence, runs: Sequence[FinishedRun]) -> list[Finding]:
    """What the runs found of each target, each verdict once."""
    found: dict[object, Finding] = {}
    for run in runs:
        names = {
            run.folder.plan.split(own)[1]: evidence.plan.split(model)[1] for own, model in run.member.models.items()
        }
        for finding in stored_summary(run.folder, evidence.say).findings:
            file = finding.evidence and f"runs/{run.member.name}/{finding.evidence}"
            moved = replace(finding, target=names.get(finding.target), evidence=file)
            found.setdefault((moved.target, moved.code, moved.verdict, moved.params.get("model")), moved)
    return list(found.values())


def _plan_faults(plan: Plan, runs: Sequence[FinishedRun]) -> Iterator[Fault]:
    """The study says of each target, and calls each model, what its runs do."""
    for run in runs:
        for own, model in run.member.models.items():
            (name, target), (study_name, study_target) = run.folder.plan.split(own), plan.split(model)
            theirs, ours = run.folder.plan.endpoints.get(target), plan.targets.get(study_target or "")
            facts = [
                each and (each.attribution, each.hardware, each.kind == "sim" or each.url) for each in (theirs, ours)
            ]
            if name != study_name or not ours or facts[0] != facts[1] or model not in plan.models:
                where = f"runs/{run.member.name}"
                yield Fault(
                    "plan.json", None, f"Its {model} is not that of {where}.", f"其中的 {model} 与 {where} 中的不符。"
                )


def evaluate(evidence: Evidence) -> Evaluation:
    plan, runs = evidence.plan, finished_runs(evidence.folder)
    if faults := list(_plan_faults(plan, runs)):
        return Evaluation([], faults=faults)
    settings, sizings = StudySettings.of(plan), sizings_of(plan, runs)
    measurements = [each for sizing in sizings if sizing.points[0].limits for each in sizing.measurements()]
    for run in runs:
        measurements += [*_scores(run), *_gates(run), *run.overall()]
    for benchmark in dict.fromkeys(run.member.benchmark for run in runs):
        measurements += change_measurements(
            [run for run in runs if run.member.benchmark == benchmark], settings.baseline
        )
    findings = _findings(evidence, runs)
    facts = _facts(plan, measurements, sizings, findings)
    decision = decide(facts)
    if len({plan.endpoints[plan.split(model)[1]].attribution == "simulated" for model in facts.names}) > 1:
        decision = Decision(decision.qualified, open=[Flag.of("undecided", case="simulated")])
    elif len(runs) < len(settings.runs) or any(run.summary.status == "partial" for run in runs):
        decision = Decision(decision.qualified, open=[Flag.of("undecided", case="unfinished")])
    doubts = [
        *decision.open,
        *([Flag("assembled")] if settings.assembled else []),
        *_sizing_doubts(sizings, dict(facts.names)),
        *(flag for run in runs for flag in _doubts_of(run)),
    ]
    return Evaluation([*_verdicts(facts, decision), *measurements], doubts, findings=findings)
