"""Where a study's plan is at odds with its runs."""

from collections.abc import Iterator, Sequence

from metax_bench.evidence.flags import Fault
from metax_bench.evidence.plan import Endpoint, Plan
from metax_bench.study.members import FinishedRun
from metax_bench.study.plan import Member, StudySettings, terms_of


def _is_same(theirs: Endpoint, ours: Endpoint, launched: bool) -> bool:
    if launched:  # its port, and whether it is the simulator, were not known beforehand
        own, said = ((each.hardware, each.launch and each.launch.terms) for each in (theirs, ours))
        return own == said and theirs.attribution in (ours.attribution, "simulated")
    facts = [(each.attribution, each.hardware, each.place) for each in (theirs, ours)]
    return facts[0] == facts[1]


def _was_asked(run: FinishedRun, settings: StudySettings) -> bool:
    """A run that follows on from another has that one's folder in place of its own files."""
    asked, made = settings.asked.get(run.member.benchmark), terms_of(run.folder.plan)
    if asked is None:
        return not run.member.alone
    if run.summary.attribution == "simulated":  # it may have had a stand-in for the data
        made["data_sha256"] = None
    return all(None in (value, made.get(name)) or value == made[name] for name, value in asked.items())


def plan_faults(plan: Plan, runs: Sequence[FinishedRun], left_out: Sequence[Member]) -> Iterator[Fault]:
    """The study says of each target, and calls each model, what its runs do."""
    settings = StudySettings.of(plan)
    for run in runs:
        where = f"runs/{run.member.name}"
        for own, model in run.member.models.items():
            (name, target), (study_name, study_target) = run.folder.plan.split(own), plan.split(model)
            theirs, ours = run.folder.plan.endpoints.get(target), plan.targets.get(study_target or "")
            same = theirs and ours and _is_same(theirs, ours, study_target in settings.launched)
            if name != study_name or not same or model not in plan.models:
                yield Fault(
                    "plan.json", None, f"Its {model} is not that of {where}.", f"其中的 {model} 与 {where} 中的不符。"
                )
        if not _was_asked(run, settings):
            yield Fault(
                "plan.json", None, f"It asks for other work than {where} did.", f"其要求的工作与 {where} 不符。"
            )
    for member in left_out if settings.launched else ():
        english = f"The study is called finished, but it has neither the run {member.name} nor a failure of its server."
        yield Fault(
            "operations.jsonl",
            None,
            english,
            f"该研究自称已完成，却既没有运行 {member.name}，也没有其服务器的故障记录。",
        )
