"""Running a study: agree to all of it, freeze its plan, and then measure run by run."""

import glob
import itertools
from collections.abc import Callable
from pathlib import Path

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.launch.permission import permission, question
from metax_bench.run.measuring import refuse_change, resume
from metax_bench.run.planning import agree, start
from metax_bench.run.reopen import check_untouched
from metax_bench.run.reporting import Run, analyse
from metax_bench.study.file import StudyFile
from metax_bench.study.measuring import Measuring, check_all_down
from metax_bench.study.options import StudyOptions
from metax_bench.study.plan import STUDY, StudySettings
from metax_bench.study.planning import PlannedStudy, planned_study
from metax_bench.study.starts import failed_targets

Ask = Callable[[str], bool] | None


def _agree_to_launches(planned: PlannedStudy, options: StudyOptions, ask: Ask) -> None:
    """Once, and before anything starts, so that no question waits in the middle of a night's work."""
    by_setting, allowed = planned.file.by_setting, permission()
    questions = [f"{name}: {question(each)}" for name, each in planned.launches.items() if each.down or by_setting]
    asked = "\n".join([*(["METAX_TARGET names a file that starts servers."] if by_setting else []), *questions])
    if questions and not (options.yes or allowed.yes or ((ask := ask or allowed.ask) and ask(asked))):
        raise SettingsError(f"{asked} To agree, pass --yes (in a notebook, yes = True).")


def _begin(planned: PlannedStudy, options: StudyOptions, ask: Ask) -> RunFolder:
    if not (options.yes or options.budget is not None):
        agree([run.plan for run in planned.runs.values()], planned.quote(), ask)
    _agree_to_launches(planned, options, ask)
    folder = start(planned.plan, options.out, yes=True, timestamp=options.timestamp)
    for name, run in planned.runs.items():
        if not run.alone:
            RunFolder.create(run.plan, folder.runs_dir / name)
    return folder


def _terms(plan: Plan) -> dict[str, object]:
    """Each by itself, so that the refusal names the one that changed and not a whole sweep."""
    settings = StudySettings.of(plan)
    terms: dict[str, object] = {"title": settings.title, "need": settings.need}
    terms["the list of runs"] = list(dict.fromkeys(member.benchmark for member in settings.runs))
    terms |= {f"the run {member.name}": list(member.models.values()) for member in settings.runs}
    terms |= {f"{name} of {run}": value for run, asked in settings.asked.items() for name, value in asked.items()}
    terms |= {f"hardware of {name}": msgspec.to_builtins(target.hardware) for name, target in plan.targets.items()}
    terms["baseline"] = settings.baseline
    for name in dict.fromkeys(member.alone for member in settings.runs if member.alone):
        target = plan.targets[name]
        own = {**(target.launch.terms if target.launch else {"url": target.place}), "api": target.api, **target.request}
        terms |= {f"{term} of {name}": value for term, value in own.items()}
    return terms


def _latest_copy(folder: RunFolder) -> RunFolder:
    """Repeating a --resume goes on from where the last one got to, which for a sealed study is a copy beside it."""
    path, lines = folder.path.resolve(), folder.operations_file.read_bytes()
    beside = (RunFolder(each) for each in path.parent.glob(f"{glob.escape(path.name)}-[0-9]*"))
    copies = [
        each
        for each in beside
        if each.operations_file.is_file() and each.operations_file.read_bytes().startswith(lines)
    ]
    latest = max(copies, key=lambda each: each.operations_file.stat().st_size, default=None)
    return RunFolder.open(latest.path) if latest else folder


def taken_up(planned: PlannedStudy, path: Path, out: Path | None = None) -> RunFolder:
    """The folder of a study that is unfinished or has failed servers, once the file has been found to ask for the same."""
    folder = RunFolder.open(path)
    if folder.plan.provenance.suite != STUDY:
        raise SettingsError(f"{folder} is not a study. Use metax-bench run {folder.plan.provenance.suite} --resume.")
    if folder.sealed and failed_targets(folder) and not (out and out.resolve() != path.resolve()):
        folder = _latest_copy(folder)
    if not failed_targets(folder):
        folder.check_open()
    check_untouched(folder)
    refuse_change(f"Cannot resume {folder}", _terms(folder.plan), _terms(planned.plan))
    for name, run in folder.runs().items():
        if not run.sealed and name in planned.runs and not planned.runs[name].alone:
            resume(run, planned.runs[name].plan)
    return folder


def _carry_on(planned: PlannedStudy, path: Path, options: StudyOptions, ask: Ask) -> RunFolder:
    """A sealed folder never changes, so its failed servers are tried again in a copy."""
    folder = taken_up(planned, path, options.out)
    if (left := planned.left_of(folder)).launches:
        check_all_down(folder)
    _agree_to_launches(left, options, ask)
    if not folder.sealed:
        return folder
    first = path.resolve()
    beside = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    named = options.out if options.out and options.out.resolve() != first else None
    return folder.copy_evidence(named or next(place for place in beside if not place.exists()))


def measure_study(
    study: StudyFile, options: StudyOptions, ask: Ask = None, announce: Callable[[str], None] = lambda _: None
) -> RunFolder:
    """Make the calls that a new or `resume`d study lacks. An interrupt ends it early, and leaves it open."""
    with planned_study(study, options) as planned:
        folder = _carry_on(planned, options.resume, options, ask) if options.resume else _begin(planned, options, ask)
        announce(f"{planned.left_of(folder).quote()}\nEvidence: {folder}")
        with folder.exclusive():
            folder.observe("outcome", Outcome(reasons=[Flag("killed")]))
            folder.observe("outcome", Outcome(reasons=Measuring(folder, planned, options).run()))
    return folder


def run_study(study: StudyFile, options: StudyOptions | None = None, ask: Ask = None) -> Run:
    """Measure, report and seal a study."""
    options = options or StudyOptions()
    return analyse(measure_study(study, options, ask), options.language, timestamp=options.timestamp)
