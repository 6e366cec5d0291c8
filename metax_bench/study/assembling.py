"""A study made of runs that exist."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from metax_bench.analysis.defaults import with_defaults
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.plan import Endpoint
from metax_bench.language import language_of
from metax_bench.run.reporting import Run, analyse
from metax_bench.study.members import note_finished
from metax_bench.study.plan import STUDY, Member, Need, StudySettings, add_member, study_plan, unused
from metax_bench.verify.audit import verify


def as_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:60] or "run"


def _check(runs: Sequence[RunFolder]) -> None:
    for run in runs:
        if run.plan.provenance.suite == STUDY:
            raise SettingsError(f"{run} is itself a study. Name the folders under its runs/ instead.")
        if not run.sealed:
            raise SettingsError(
                f"{run} is not sealed. Finish it with --resume, or use metax-bench report --seal-partial."
            )
        if faults := verify(run).faults:
            raise EvidenceError(f"{run} does not verify. {faults[0]} Get an untouched copy.")
    if len({run.plan.run_id for run in runs}) < len(runs):
        raise SettingsError("Two of these folders hold the same run. Name it once.")


def _target_name(endpoint: Endpoint, run: RunFolder, targets: dict[str, Endpoint]) -> str:
    """The same server is one target in every run."""

    def identity(of: Endpoint) -> object:
        return of.name, of.kind, of.place, of.launch and of.launch.terms, of.attribution, of.hardware

    if same := [name for name, known in targets.items() if identity(known) == identity(endpoint)]:
        return same[0]
    card = endpoint.hardware and endpoint.hardware.card
    name = unused(
        as_name(endpoint.name or card or (run.path.name if endpoint.kind == "url" else endpoint.kind)), targets
    )
    targets[name] = endpoint
    return name


def _group_by_work(members: list[Member], runs: Sequence[RunFolder]) -> None:
    """Runs that did the same work on different models or targets become one benchmark."""
    benchmarks: dict[str, tuple[str, set[str]]] = {}
    for member, run in zip(members, runs, strict=True):
        work, models = json_sha256(with_defaults(run.plan).facets()["benchmark"]), set(member.models.values())
        fitting = (name for name, (did, had) in benchmarks.items() if did == work and not had & models)
        member.benchmark = next(fitting, unused(as_name(run.plan.provenance.suite), benchmarks))
        benchmarks.setdefault(member.benchmark, (work, set()))[1].update(models)


def assemble(
    folders: Sequence[Path | str],
    out: Path | str | None = None,
    *,
    title: str = "",
    need: Need | None = None,
    language: str | None = None,
    timestamp: str | None = None,
) -> Run:
    """Copy sealed runs into one folder, with one page and one seal. The first run's target is the baseline."""
    runs, targets, members = [RunFolder.open(folder) for folder in folders], dict[str, Endpoint](), list[Member]()
    _check(runs)
    for run in runs:
        names = {key: _target_name(endpoint, run, targets) for key, endpoint in run.plan.endpoints.items()}
        measured = (measurement.qualified_model for measurement in run.summary.measurements)
        models = run.plan.models or list(dict.fromkeys(filter(None, measured)))  # a recording plans none
        add_member(members, as_name(run.path.resolve().name), run.plan, models, names)
    _group_by_work(members, runs)
    settings = StudySettings(title=title, baseline=next(iter(targets)), need=need, assembled=True, runs=members)
    study = RunFolder.create(study_plan(settings, targets, language_of(language or runs[0].summary.language)), out)
    for member, run in zip(members, runs, strict=True):
        for path in run.files().values():
            (copy := study.runs_dir / member.name / path.relative_to(run.path)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(path, copy)
        note_finished(study, member.name)
    study.observe("outcome", Outcome())
    return analyse(study, timestamp=timestamp)
