"""Holding a notebook's parameters against an earlier run, so that each is used or refused."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from metax_bench import plugins
from metax_bench.analysis.defaults import with_defaults
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.client.group import split_name
from metax_bench.client.target_file import read_target_file
from metax_bench.config.options import Options
from metax_bench.config.settings import starter_root
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import qualified
from metax_bench.launch.record import record_of
from metax_bench.run.options import RunOptions
from metax_bench.suites import DEFAULT_SUITE
from metax_bench.suites.base import Suite
from metax_bench.text import quoted


def _notebook_of(evaluator: str) -> str:
    """A built-in suite's notebook is named for its folder."""
    if evaluator == DEFAULT_SUITE:
        return "benchmark"
    with contextlib.suppress(SettingsError):
        return str(plugins.load("evaluators", evaluator).__module__).rpartition(".")[0].rpartition(".")[2]
    return evaluator


def check_notebook(folder: RunFolder, suite: Suite, name: object) -> None:
    """Refuse a run that another notebook is for, and name that one."""
    made = folder.plan.provenance
    if made.evaluator != suite.evaluator:
        notebook = f"notebooks/{_notebook_of(made.evaluator)}.ipynb"
        way = (
            f"Open it in {notebook}."
            if (starter_root() / notebook).is_file()
            else f"Use: metax-bench report {quoted(name)}"
        )
        what = f"a run of {made.suite}" if folder.plan.work else "a bare log"
        raise SettingsError(f"{name} is {what}, which this notebook cannot analyse. {way}")


def _plain(value: object) -> Any:
    """As a plan keeps it."""
    return msgspec.json.decode(msgspec.json.encode(value.name if isinstance(value, Path) else value))


def chosen_settings(settings: Options, kind: type[Options], presets: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a kind's settings that are neither at its defaults nor at the notebook's."""
    fields = dataclasses.fields(kind)
    usual = [{field.name: field.default for field in fields}]
    for start in ({}, presets):
        with contextlib.suppress(SettingsError, TypeError):  # it may need a setting, such as a file
            usual.append(vars(kind.pick(start)))
    given = {field.name: getattr(settings, field.name) for field in fields}
    return {name: value for name, value in given.items() if all(value != each[name] for each in usual)}


def suite_of(plan: Plan, suite: Suite, presets: Mapping[str, Any]) -> type[Suite]:
    """The plan's kind of suite, unless the notebook was told another."""
    if plan.work and suite.name not in (plan.provenance.suite, presets.get("suite")):
        raise SettingsError(f"`suite` is {suite.name!r}, but that is a run of {plan.provenance.suite}. Give that name.")
    kind: type[Suite] = plugins.load("suites", plan.provenance.suite) if plan.work else type(suite)
    return kind


def _reaches(spec: str, plan: Plan) -> bool:
    place = split_name(spec)[1]
    if Path(place).is_file():
        described, _, launch = read_target_file(Path(place))
        if launch and not launch.sweep:
            terms = record_of(launch, ()).terms
            return any(each.launch and each.launch.terms == terms for each in plan.endpoints.values())
        place = described.endpoint
    return any(place.rstrip("/") in (each.kind, (each.url or "").rstrip("/")) for each in plan.endpoints.values())


def _misfits(plan: Plan, suite: Suite, options: RunOptions, presets: Mapping[str, Any]) -> Iterator[str]:
    settings = with_defaults(plan).settings
    yield from (
        n for n, value in chosen_settings(suite, type(suite), presets).items() if _plain(value) != settings.get(n)
    )
    if options.target not in (("auto",), ("sim",)) and not all(_reaches(spec, plan) for spec in options.target):
        yield "target"
    wanted = {qualified(*split_name(name)[::-1]) for name in options.models}
    if wanted and wanted not in ({*plan.models}, {plan.split(model)[0] for model in plan.models}):
        yield "models"
    asked = [{"api": each.api, "batch": 1, **each.request} for each in plan.endpoints.values()]
    for name, value in options.given().items():
        if name == "header":
            sent = {header.lower() for each in plan.endpoints.values() for header in each.headers}
            yield from [] if {*map(str.lower, options.headers)} <= sent else [name]
        elif name == "cert_sha256":
            yield from [] if any(each.cert_sha256 == value for each in plan.endpoints.values()) else [name]
        elif all(each.get(name) != _plain(value) for each in (*asked, settings)):
            yield name
    if not options.resume:  # with which they were the run's own
        yield from chosen_settings(options, ProbeOptions, {})
        yield from (name for name in ("thresholds", "prices") if getattr(options, name))


def check_unchanged(plan: Plan, suite: Suite, options: RunOptions, presets: Mapping[str, Any]) -> None:
    """Refuse a parameter that asks for other calls than a finished run made."""
    suite_of(plan, suite, presets)
    if names := ", ".join(f"`{name}`" for name in _misfits(plan, suite, options, presets)):
        source = "resume" if options.resume else "evidence"
        raise SettingsError(
            f"The run that `{source}` names was measured otherwise than {names} asks, and evidence cannot change. "
            f"Put that back to its default, or clear `{source}` to measure afresh."
        )
