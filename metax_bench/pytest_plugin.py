"""The `metax_benchmark` fixture. pytest loads this in every project, so it has no hook, option or slow import."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from metax_bench.run.reporting import Run


@pytest.fixture(scope="session")
def metax_benchmark() -> Callable[..., "Run"]:
    """Run a metax-bench suite: `metax_benchmark(SUITE, target="sim", runs=5, thresholds="thresholds.yaml")`.

    The keywords are the suite's and the run's settings. The test fails unless the run completes and meets its limits.
    """
    return _benchmark


def _benchmark(name: str = "", /, **given: Any) -> "Run":
    __tracebackhide__ = True
    from metax_bench import plugins
    from metax_bench.analysis.thresholds import assert_thresholds
    from metax_bench.config.options import refuse_unknown
    from metax_bench.errors import SettingsError
    from metax_bench.run.options import RunOptions
    from metax_bench.run.steps import benchmark
    from metax_bench.suites import DEFAULT_SUITE

    try:
        kind = plugins.load("suites", name or DEFAULT_SUITE)
        refuse_unknown(kind.name, given, kind, RunOptions)
        finished = benchmark(kind.pick(given), RunOptions.pick(given))
    except SettingsError as error:
        raise SettingsError(str(error)) from None  # the frames below hold the key, which --showlocals would print
    assert_thresholds(finished)
    return finished
