"""A study's `plan.json`: its targets, its runs by their ids, and what is needed."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.flags import Finding
from metax_bench.evidence.paths import portable_name
from metax_bench.evidence.plan import Block, Endpoint, Plan, Provenance
from metax_bench.evidence.record import qualified, weakest
from metax_bench.evidence.release import implementation, machine
from metax_bench.language import Language
from metax_bench.launch.permission import UNNAMED_MODEL

STUDY = "study"
LAUNCH_PHASE = "launch"
MOST_LAUNCH_LINES = 1000  # a target, however often the study is resumed
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]


class Need(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """So many users at once, or so many calls a second."""

    users: Positive | None = None
    rate: Positive | None = None

    def __post_init__(self) -> None:
        if (self.users is None) == (self.rate is None):
            raise ValueError("give either users or rate")


def need_of(given: object) -> Need | None:
    try:
        need: Need | None = msgspec.convert(given, Need | None, strict=False)
    except msgspec.ValidationError:
        raise SettingsError("The need is either users or a rate, above 0, as in need: {users: 500}.") from None
    return need


class Member(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One run. Runs of the same `benchmark` did the same work, each on its own targets.

    Where a target is launched, each has a run `alone`, whose plan is frozen once its server is up.
    """

    name: str  # of its folder under runs/
    benchmark: str
    evaluator: str
    run_id: str
    models: dict[str, str]  # by their names in the run, their qualified names in the study
    alone: str | None = None  # the name of that target


class Launched(msgspec.Struct, omit_defaults=True):
    """A target whose server the study starts. One combination of a `sweep` has its `flags`."""

    sweep: str | None = None
    flags: dict[str, str] = {}


class StudySettings(msgspec.Struct, kw_only=True):
    title: str = ""
    baseline: str | None = None
    need: Need | None = None
    assembled: bool = False  # whether its runs were chosen after they had been made
    runs: list[Member] = []
    launched: dict[str, Launched] = {}  # by target
    asked: dict[str, dict[str, Any]] = {}  # by benchmark, the terms of the runs that are planned later

    @classmethod
    def of(cls, plan: Plan) -> "StudySettings":
        try:
            return msgspec.convert(plan.settings, cls)
        except msgspec.ValidationError as error:
            raise EvidenceError(
                f"plan.json is not that of a study: {error}.", "plan.json 不是一项研究的计划。"
            ) from None

    def sweeps_of(self, plan: Plan) -> dict[str, str]:
        """By model, the sweep that its target is a combination of."""
        launched = ((model, self.launched.get(plan.split(model)[1] or "")) for model in plan.models)
        return {model: each.sweep for model, each in launched if each and each.sweep}


def unused(name: str, taken: Sequence[str] | Mapping[str, object]) -> str:
    """The name, or it with a number, whichever is free on a disk that ignores letter case."""
    folded = {each.casefold() for each in taken}
    return next(n for n in (name, *(f"{name}-{i}" for i in range(2, len(folded) + 3))) if n.casefold() not in folded)


def add_member(
    members: list[Member], name: str, plan: Plan, models: Sequence[str], names: Mapping[str | None, str]
) -> None:
    """`names` gives the study's name for each of the run's targets. The member is a benchmark of its own."""
    subjects = {model: qualified(own, names[target]) for model in models for own, target in [plan.split(model)]}
    name = unused(portable_name(name), [each for member in members for each in (member.name, member.benchmark)])
    evaluator = plan.provenance.evaluator
    members.append(Member(name=name, benchmark=name, evaluator=evaluator, run_id=plan.run_id, models=subjects))


def study_plan(
    settings: StudySettings, targets: dict[str, Endpoint], language: Language, budget: float | None = None
) -> Plan:
    grade = weakest(target.attribution for target in targets.values())
    names = [member.name for member in settings.runs]
    # A run whose server fails is never made, and the evaluator checks that no other is left out.
    work = [Block(model=STUDY, kind="operation", count=len(names), items=names, fixed=not settings.launched)]
    if lines := MOST_LAUNCH_LINES * len(settings.launched):
        work.append(Block(model=STUDY, kind="operation", phase=LAUNCH_PHASE, count=lines, fixed=False))
    return Plan(
        run_id=uuid.uuid4().hex,
        created=timestamp(),
        language=language,
        provenance=Provenance(suite=STUDY, suite_version="1", evaluator=STUDY),
        target=Endpoint(kind="several", url=None, attribution=grade),
        targets=targets,
        models=list(dict.fromkeys(model for member in settings.runs for model in member.models.values())),
        settings={name: value for name, value in msgspec.to_builtins(settings).items() if value != {}},
        sample_settings=["runs"],
        work=work,
        budget=budget,
        machine=machine(),
        implementation=implementation(),
    )


def terms_of(run: Plan) -> dict[str, Any]:
    """What a run asks of whichever target it is made on."""
    made = run.provenance
    thresholds = msgspec.to_builtins(run.thresholds)
    return {**run.settings, "suite": made.suite, "data_sha256": made.data_sha256, "assert": thresholds}


def as_served(plan: Plan, served: Iterable[str]) -> Plan:
    """The plan with the names that launched servers gave their models."""
    named: dict[str | None, list[str]] = {}
    for model in (*plan.models, *served):
        if (parts := plan.split(model))[0] != UNNAMED_MODEL:
            named.setdefault(parts[1], []).append(model)
    models = (
        each
        for model in plan.models
        for each in (named.get(plan.split(model)[1], [model]) if plan.split(model)[0] == UNNAMED_MODEL else [model])
    )
    return msgspec.structs.replace(plan, models=list(dict.fromkeys(models)))


def page_names(plan: Plan) -> dict[str, str]:
    """What the page calls each model: by its target's name alone, where that tells it from the others."""
    targets = [plan.split(model)[1] for model in plan.models]
    alone = len(targets) == len(set(targets))
    names = (
        plan.split(model)[1] if alone else plan.split(model)[0] if len(set(targets)) == 1 else model
        for model in plan.models
    )
    return {model: name or model for model, name in zip(plan.models, names, strict=True)}


def is_about(finding: Finding, plan: Plan, model: str) -> bool:
    own, target = plan.split(model)
    return finding.target == target and finding.params.get("model") in (None, own, model)
