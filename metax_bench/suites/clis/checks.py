"""The reasons not to trust a race, and what could not be made equal in it."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.checks import client_lag, commonest_error, doubts, other_model
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Plan
from metax_bench.suites.clis.result import zero_cache_read
from metax_bench.suites.clis.tables import COUNTS
from metax_bench.suites.clis.trial import API, PACKAGES, lane_name


def _of_provider(who: str, trials: pd.DataFrame, requests: pd.DataFrame) -> Iterator[Flag]:
    def counted(code: str, which: "pd.Series[bool]", **params: object) -> Iterator[Flag]:
        if which.any():
            yield Flag.of(code, who=who, count=which.sum(), n=len(which), **params)

    if not trials.ok.all():
        yield from counted("failures", ~trials.ok, error=commonest_error(trials[~trials.ok]))
    counts = trials.status.value_counts()
    if misses := [Flag.of("miss", case=s, count=counts[s]) for s in ("unparsed", "truncated", "limit") if s in counts]:
        yield Flag.of("not_scored", who=who, n=len(trials), misses=misses)
    yield from counted("extra_requests", trials.requests > 1, most=trials.requests.max())
    if refused := sorted({reason for reasons in trials.refused for reason in reasons}):
        yield Flag.of("refused", who=who, requests=refused[:3])
    yield from counted("prompt_changed", ~requests.intact)
    yield from counted("missing_usage", trials.uncounted)
    own, seen = (trials[[f"{prefix}{name}" for name in COUNTS]].to_numpy(float) for prefix in ("own_", ""))
    yield from counted("self_report_differs", pd.Series((abs(own - seen) > 0).any(axis=1)))


def _unequal(requests: pd.DataFrame) -> Iterator[Flag]:
    differences = []
    for column in ("effort", "temperature", "max_tokens", "tools"):
        sent = {
            str(provider): "/".join(sorted("–" if pd.isna(v) else str(v).removesuffix(".0") for v in values.unique()))
            for provider, values in requests.groupby("provider", sort=False)[column]
        }
        if len(set(sent.values()) | ({"0"} if column == "tools" else set())) > 1:  # a direct call has no tools
            differences.append(Flag.of("sent", case=column, values=[f"{who} {value}" for who, value in sent.items()]))
    if differences:
        yield Flag.of("unequal_requests", differences=differences)


def _of_cache(trials: pd.DataFrame, plan: Plan) -> Iterator[Flag]:
    reads = trials.groupby("provider", sort=False).cache_read.sum(min_count=1)
    if (reads > 0).any():
        each = [Flag.of("read", case="unreported" if pd.isna(n) else "seen", who=who, n=n) for who, n in reads.items()]
        yield Flag.of("cache_read", reads=each)
    if plan.settings["require_zero_cache_read"] and len(trials):
        yield Flag.of("zero_cache_read", case=zero_cache_read(trials))


def _of_design(trials: pd.DataFrame, plan: Plan) -> Iterator[Flag]:
    if plan.settings["sign_in"]:
        yield Flag("self_reported")
    if plan.settings["runs"] == 1:
        yield Flag("single_run")
    if plan.settings["providers"] == [API]:
        yield Flag.of("no_cli", commands=[package.install for package in PACKAGES.values()])
    if (load := trials.load[trials.provider != API].astype(float).median()) > 1:
        yield Flag.of("busy_machine", load=load)


def race_doubts(trials: pd.DataFrame, requests: pd.DataFrame, plan: Plan) -> list[Flag]:
    flags = list(_of_design(trials, plan))
    for (model, provider), own in trials.groupby(["model", "provider"], sort=False):
        sent = requests[(requests.model == model) & (requests.provider == provider)]
        flags += _of_provider(lane_name(plan, model, provider), own, sent)
    return [*flags, *_unequal(requests), *_of_cache(trials, plan), *doubts(requests, (other_model, client_lag))]
