"""The `metax_benchmark` fixture. pytest loads this in every project, so it has no hook, option or slow import."""

import dataclasses
import typing
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from metax_bench.run.steps import Run


@pytest.fixture(scope="session")
def metax_benchmark() -> Callable[..., "Run"]:
    """Run a metax-bench suite: `metax_benchmark("latency", target="sim", runs=5, thresholds="thresholds.yaml")`.

    The keywords are the suite's and the run's settings. The test fails unless the run completes and meets its limits.
    """
    return _benchmark


def _benchmark(name: str = "latency", /, *, thresholds: Any = None, **given: Any) -> "Run":
    __tracebackhide__ = True
    from metax_bench import plugins
    from metax_bench.analysis.thresholds import assert_thresholds
    from metax_bench.errors import SettingsError
    from metax_bench.run import steps as run
    from metax_bench.run.options import RunOptions

    try:
        kind = plugins.load("suites", name)
        known = [field.name for owner in (kind, RunOptions) for field in dataclasses.fields(owner)]
        if unknown := [key for key in given if key not in known]:
            raise SettingsError(f"{name} has no setting {unknown[0]!r}. Its settings: {', '.join(known)}.")
        options = RunOptions(thresholds=thresholds, **_share(RunOptions, given))
        finished = run.benchmark(kind(**_share(kind, given)), options)
    except SettingsError as error:
        raise SettingsError(str(error)) from None  # the frames below hold the key, which --showlocals would print
    assert_thresholds(finished)
    return finished


def _share(owner: type, given: dict[str, Any]) -> dict[str, Any]:
    """One dataclass's keywords, as the types that it declares: text for a path and a list for a tuple will do."""
    import msgspec

    from metax_bench.errors import SettingsError

    hints, values = typing.get_type_hints(owner), {}
    for name in (field.name for field in dataclasses.fields(owner) if field.name in given):
        value = str(given[name]) if isinstance(given[name], Path) else given[name]
        try:
            values[name] = msgspec.convert(value, hints[name], dec_hook=lambda kind, text: kind(text))
        except msgspec.ValidationError as error:
            raise SettingsError(f"The setting {name} has the wrong type: {error}.") from None
    return values
