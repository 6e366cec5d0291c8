"""A study's `plan.json`: its targets, its runs by their ids, and what is needed."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.flags import Finding
from metax_bench.evidence.plan import Block, Endpoint, Plan, Provenance
from metax_bench.evidence.record import qualified, weakest
from metax_bench.evidence.release import implementation, machine
from metax_bench.language import Language

STUDY = "study"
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


class Member(msgspec.Struct, kw_only=True):
    """One run. Runs of the same `benchmark` did the same work, each on its own targets."""

    name: str  # of its folder under runs/
    benchmark: str
    evaluator: str
    run_id: str
    models: dict[str, str]  # by their names in the run, their qualified names in the study


class StudySettings(msgspec.Struct, kw_only=True):
    title: str = ""
    baseline: str | None = None
    need: Need | None = None
    assembled: bool = False  # whether its runs were chosen after they had been made
    runs: list[Member] = []

    @classmethod
    def of(cls, plan: Plan) -> "StudySettings":
        try:
            return msgspec.convert(plan.settings, cls)
        except msgspec.ValidationError as error:
            raise EvidenceError(
                f"plan.json is not that of a study: {error}.", "plan.json 不是一项研究的计划。"
            ) from None


def unused(name: str, taken: Sequence[str] | Mapping[str, object]) -> str:
    """The name, or it with a number, whichever is free on a disk that ignores letter case."""
    folded = {each.casefold() for each in taken}
    return next(n for n in (name, *(f"{name}-{i}" for i in range(2, len(folded) + 3))) if n.casefold() not in folded)


def add_member(
    members: list[Member], name: str, plan: Plan, models: Sequence[str], names: Mapping[str | None, str]
) -> None:
    """`names` gives the study's name for each of the run's targets. The member is a benchmark of its own."""
    subjects = {model: qualified(own, names[target]) for model in models for own, target in [plan.split(model)]}
    name = unused(name, [member.name for member in members])
    evaluator = plan.provenance.evaluator
    members.append(Member(name=name, benchmark=name, evaluator=evaluator, run_id=plan.run_id, models=subjects))


def study_plan(
    settings: StudySettings, targets: dict[str, Endpoint], language: Language, budget: float | None = None
) -> Plan:
    grade = weakest(target.attribution for target in targets.values())
    names = [member.name for member in settings.runs]
    return Plan(
        run_id=uuid.uuid4().hex,
        created=timestamp(),
        language=language,
        provenance=Provenance(suite=STUDY, suite_version="1", evaluator=STUDY),
        target=Endpoint(kind="several", url=None, attribution=grade),
        targets=targets,
        models=list(dict.fromkeys(model for member in settings.runs for model in member.models.values())),
        settings=msgspec.to_builtins(settings),
        sample_settings=["runs"],
        work=[Block(model=STUDY, kind="operation", count=len(names), items=names)],
        budget=budget,
        machine=machine(),
        implementation=implementation(),
    )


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
