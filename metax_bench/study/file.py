"""Reading a study's YAML file. Every mistake names its line."""

import contextlib
import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from metax_bench import plugins
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.client.options import RequestOptions
from metax_bench.client.target_file import TargetSpec, read_typed, target_spec, with_typed_body
from metax_bench.client.targets import spec_of
from metax_bench.config.files import read_yaml, yaml_text
from metax_bench.config.options import Options, as_list, flag, hints, members
from metax_bench.errors import SettingsError
from metax_bench.language import Language, language_of
from metax_bench.launch.permission import check_source
from metax_bench.launch.section import combinations
from metax_bench.run.options import RunOptions
from metax_bench.study.combinations import named
from metax_bench.study.plan import Launched, Need, need_of
from metax_bench.suites.base import Suite

_TOP = ("title", "targets", "baseline", "need", "runs", "language")
_OF_ANY_RUN = {
    *RequestOptions.__dataclass_fields__,
    *ProbeOptions.__dataclass_fields__,
    "models",
    "thresholds",
    "label",
}
_NAME = re.compile(r"\w[\w.-]{0,59}")
_NEEDS_TARGETS = 'A study needs targets, each like c500: {endpoint: "http://node1:8000/v1"}'

Place = tuple[str | int, ...]


@dataclasses.dataclass
class StudyRun:
    name: str
    suite: Suite
    options: RunOptions
    targets: list[str]


@dataclasses.dataclass
class StudyFile:
    """The baseline is the first of the `targets`, among which each combination of a sweep is one."""

    path: Path | None  # None if a command's flags stand in for it
    title: str = ""
    language: Language = Language.EN
    need: Need | None = None
    targets: dict[str, TargetSpec] = dataclasses.field(default_factory=dict)
    runs: list[StudyRun] = dataclasses.field(default_factory=list)

    launched: dict[str, Launched] = dataclasses.field(default_factory=dict)
    files: list[Path] = dataclasses.field(default_factory=list)  # the target files that it names
    access: dict[str, tuple[str | None, str | None]] = dataclasses.field(default_factory=dict)  # by entry
    by_setting: bool = False  # whether only METAX_TARGET names its target

    def add_target(self, name: str, spec: TargetSpec, others: Iterable[str]) -> None:
        _check_name(name)
        if not (spec.launch and spec.launch.sweep):
            self.targets[name] = spec
            self.launched |= {name: Launched()} if spec.launch else {}
            return
        values, specs = zip(*combinations(spec), strict=True)
        taken = [*(other for other in others if other != name), *self.targets]
        for (own, flags), each in zip(named(name, values, taken).items(), specs, strict=True):
            self.targets[own], self.launched[own] = each, Launched(name, flags)

    def entry_of(self, target: str) -> str:
        """The name under which the file has it."""
        return self.launched.get(target, Launched()).sweep or target

    def access_to(self, target: str) -> tuple[str | None, str | None]:
        """The key's variable and the proxy, where flags give them."""
        return self.access.get(self.entry_of(target), (None, None))

    def meant_by(self, name: str) -> list[str]:
        return [target for target in self.targets if name in (target, self.entry_of(target))]

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def _line(self, path: Path, place: Place) -> int:
        node, line = yaml.compose(yaml_text(path), yaml.BaseLoader), 0
        for step in place:
            entries = (
                {key.value: (key, value) for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}
            )
            if isinstance(node, yaml.SequenceNode):
                entries = {index: (value, value) for index, value in enumerate(node.value)}
            if step in entries:
                key, node = entries[step]
                line = key.start_mark.line
        return line + 1

    @contextlib.contextmanager
    def at(self, *place: str | int, among: Collection[str] = ()) -> Iterator[None]:
        """Give an error its line: that of the setting which it names, `among` those at this place."""
        try:
            yield
        except (SettingsError, msgspec.ValidationError) as error:
            if not self.path:
                raise
            text = str(error) if str(error).endswith((".", "?")) else f"{error}."
            meant = (key for key in among if re.search(rf"(--|[`.]){re.escape(key).replace('_', '[-_]')}\b", text))
            raise SettingsError(f"{self.path}, line {self._line(self.path, (*place, *meant))}: {text}") from None

    def known(self, given: Any, names: Collection[str], what: str, *place: str | int) -> None:
        with self.at(*place):
            if not isinstance(given, dict):
                raise SettingsError(f"{what} needs lines of the form name: value")
        for name in given:
            if name.replace("-", "_") not in names:
                near = difflib.get_close_matches(name.lower(), names, 1)
                with self.at(*place, name):
                    cure = f"Did you mean {near[0]}?" if near else f"It takes: {', '.join(sorted(names))}"
                    raise SettingsError(f"{what} has no setting {name!r}. {cure}")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise SettingsError(f"{name!r} cannot be a name. Use letters, digits, dots and hyphens, as in c500-tp4")


def _read_targets(study: StudyFile, given: dict[str, Any], typed: dict[str, Any]) -> None:
    if not {"targets", "baseline"} & given.keys():  # its runs may all be of suites that call none
        return
    with study.at("targets"):
        if not (isinstance(targets := given.get("targets"), dict) and targets):
            raise SettingsError(_NEEDS_TARGETS)
    for name, entry in targets.items():
        with study.at("targets", name, among=entry if isinstance(entry, dict) else ()):
            if isinstance(entry, dict):
                spec = target_spec(with_typed_body(entry, typed["targets"][name]), study.path)
            elif str(entry).lower().endswith((".yaml", ".yml")):
                study.files.append(study.folder / str(entry))
                spec = spec_of(str(study.files[-1]))
            else:
                spec = spec_of(str(entry or "?"))  # never METAX_TARGET's, which the file does not name
                study.files.append(Path(str(entry)))
            study.add_target(name, spec, targets)
    with study.at("baseline"):
        if not (meant := study.meant_by(str(given.get("baseline") or next(iter(targets))))):
            raise SettingsError(f"The baseline must be one of the targets: {', '.join(study.targets)}")
    study.targets = {meant[0]: study.targets[meant[0]], **study.targets}


def _fields(kind: type[Options], only: Collection[str] | None = None) -> dict[str, str]:
    """Fields by their own names, and by their flags'."""
    fields = [field for field in dataclasses.fields(kind) if only is None or field.name in only]
    return {name: field.name for field in fields for name in (field.name, flag(field)[2:].replace("-", "_"))}


def _options(kind: type[Options], given: dict[str, Any], names: dict[str, str], beside: Path) -> Any:
    """A path is relative to the study's file."""
    own = {names[name]: value for name, value in given.items() if name in names}
    paths = (
        name for name, value in own.items() if value and isinstance(value, str) and Path in members(hints(kind)[name])
    )
    return kind(**own | {name: beside / own[name] for name in paths})


def _read_run(study: StudyFile, index: int, entry: Any, typed: Any) -> StudyRun:
    with study.at("runs", index, "suite"):
        if not (isinstance(entry, dict) and isinstance(entry.get("suite"), str)):
            raise SettingsError("A run names its suite and that suite's flags, as in {suite: NAME, runs: 60}")
        kind = plugins.load("suites", entry["suite"])
    own, shared = _fields(kind), _fields(RunOptions, _OF_ANY_RUN)
    shared = {name: field for name, field in shared.items() if name not in own}
    study.known(entry, {*own, *shared, "suite", "name", "targets", "headers"}, entry["suite"], "runs", index)
    with study.at("runs", index, among=entry):
        given, name = with_typed_body(entry, typed), str(entry.get("name") or entry["suite"])
        _check_name(name)
        wanted = as_list(entry.get("targets")) or list(study.targets)
        targets = [target for each in wanted for target in study.meant_by(each)]
        if unknown := [each for each in wanted if not study.meant_by(each)]:
            raise SettingsError(f"`targets` names {unknown[0]}, which is none of {', '.join(study.targets)}")
        suite, options = (
            _options(kind, given, own, study.folder),
            _options(RunOptions, given, shared, study.folder),
        )
        if suite.needs_target:
            if not targets:
                raise SettingsError(_NEEDS_TARGETS)
            return StudyRun(name, suite, options, list(dict.fromkeys(targets)))
        for unused in (*options.given(), *({"targets"} & entry.keys())):
            raise SettingsError(f"{suite.name} calls no endpoint. Leave out `{unused}`")
        return StudyRun(name, suite, options, [])


def _check_all_used(study: StudyFile) -> None:
    used = {study.entry_of(target) for run in study.runs for target in run.targets}
    for name in (name for name in map(study.entry_of, study.targets) if name not in used):
        with study.at("targets", name):
            raise SettingsError(f"No run measures {name}. Add it to a run's `targets`, or remove it")


def read_study(path: Path | str) -> StudyFile:
    """Check all that can be checked without a target."""
    study = StudyFile(path := Path(path))
    given, typed = read_yaml(path, dict[str, Any]), read_typed(path)
    study.known(given, _TOP, "A study")
    with study.at("title"):
        study.title = msgspec.convert(given.get("title") or "", str)
    with study.at("language"):
        study.language = language_of(str(given.get("language") or "en"))
    with study.at("need"):
        study.need = need_of(given.get("need"))
    _read_targets(study, given, typed)
    if study.launched:
        check_source(path)
    with study.at("runs"):
        if not (isinstance(runs := given.get("runs"), list) and runs):
            raise SettingsError("A study needs a list of runs, each on a line like - {suite: NAME}")
    study.runs = [_read_run(study, index, entry, typed["runs"][index]) for index, entry in enumerate(runs)]
    _check_all_used(study)
    return study
