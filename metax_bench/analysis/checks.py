"""The reasons not to trust a run. Each check takes the measured calls, and gives the figures that show it."""

import math
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from metax_bench.analysis.apis import INPUT_ONLY
from metax_bench.analysis.statistics import fewest_samples
from metax_bench.analysis.steadiness import drift_of, worth_of
from metax_bench.evidence.flags import Flag, error_flag
from metax_bench.evidence.plan import Plan

Check = Callable[[pd.DataFrame], Iterator[Flag]]

CACHED_SHARE = 0.2  # a chat template's opening is always cached; more than this is the prompt itself
LENGTH_RATIO_BETWEEN_MODELS = 1.1
LENGTH_RATIO_WITHIN_MODEL = 1.5
STALL_MS, USUAL_LAG_MS = 100, 20
IDLE_SHARE, IDLE_MS = 0.1, 5
FULL_REPLY_SHARE = 0.9
EXCESS_RATIO, EXCESS_TOKENS = 1.1, 4  # servers count a few special tokens of their own
_FOR_STEADINESS = ["model", "ok", "timestamp", "ttft_ms", "tpot_ms", "total_ms"]


def _affected(calls: pd.DataFrame, which: "pd.Series[bool]") -> Iterator[tuple[str, pd.DataFrame, int]]:
    """For each model with such calls: its name, those calls, and how many it had in all."""
    totals = calls.model.value_counts()
    for model, hit in calls[which].groupby("model"):
        yield str(model), hit, int(totals[str(model)])


def commonest_error(failed: pd.DataFrame) -> Flag:
    errors = failed.error.fillna("–")
    error = errors.value_counts(sort=False).idxmax()
    return error_flag(failed.error_kind[errors == error].iloc[0], error)


def failures(calls: pd.DataFrame) -> Iterator[Flag]:
    for model, failed, n in _affected(calls, ~calls.ok):
        count = len(failed)
        yield Flag.of("failures", model=model, count=count, n=n, share=count / n, error=commonest_error(failed))


def few_samples(calls: pd.DataFrame) -> Iterator[Flag]:
    successes = calls.ok.groupby(calls.model).sum()
    needed, for_median = fewest_samples(0.95), fewest_samples(0.5)
    if (few := successes[(successes > 0) & (successes < needed)]).size:
        case = "median" if few.min() < for_median else "p95"
        yield Flag.of("few_samples", case=case, n=few.min(), needed=needed, for_median=for_median)


def cache_hits(calls: pd.DataFrame) -> Iterator[Flag]:
    cached = calls.ok & (calls.cache_read_tokens > CACHED_SHARE * calls.prompt_tokens)
    for model, hit, n in _affected(calls, cached):
        share = (hit.cache_read_tokens / hit.prompt_tokens).median()
        yield Flag.of("cache_hits", model=model, count=len(hit), n=n, share=share)


def unequal_lengths(calls: pd.DataFrame) -> Iterator[Flag]:
    lengths = calls.output_tokens[calls.ok].dropna().groupby(calls.model)
    medians = lengths.median()
    spans = [("model", m, v.quantile(0.1), v.quantile(0.9), LENGTH_RATIO_WITHIN_MODEL) for m, v in lengths]
    spans.append(("models", None, medians.min(), medians.max(), LENGTH_RATIO_BETWEEN_MODELS))
    for case, model, short, long, ratio in spans:
        if long > ratio * short:
            yield Flag.of("unequal_lengths", case=case, model=model, short=short, long=long, cap=max(short, 1))


def buffered(calls: pd.DataFrame) -> Iterator[Flag]:
    for model, hit, n in _affected(calls, calls.ok & calls.buffered):
        yield Flag.of("buffered", model=model, count=len(hit), n=n)


def batched(calls: pd.DataFrame) -> Iterator[Flag]:
    for model, hit, n in _affected(calls, ~calls.sampled):
        yield Flag.of("batched", model=model, count=n - len(hit), n=n)


def missing_usage(calls: pd.DataFrame) -> Iterator[Flag]:
    uncounted = calls.ok & calls.completion_tokens.isna()
    if uncounted.any():
        uncounted &= calls.prompt_tokens.isna() | ~calls.endpoint.str.endswith(INPUT_ONLY, na=False)
    for model, hit, n in _affected(calls, uncounted):
        yield Flag.of("missing_usage", model=model, count=len(hit), n=n)


def client_lag(calls: pd.DataFrame) -> Iterator[Flag]:
    usual, worst = float(calls.lag_ms.median()), float(calls.lag_ms.max())
    if worst > STALL_MS or usual > USUAL_LAG_MS:
        yield Flag.of("client_lag", usual_ms=usual, worst_ms=worst)


def thin_load(calls: pd.DataFrame) -> Iterator[Flag]:
    idle, busy = float(calls.queue_ms.median()), float(calls.total_ms.median())
    if idle > IDLE_MS and idle > IDLE_SHARE * busy:
        yield Flag.of("thin_load", idle_ms=idle, busy_ms=busy)


def other_model(calls: pd.DataFrame) -> Iterator[Flag]:
    differs = calls.reported_model.notna() & (calls.reported_model.str.lower() != calls.asked_model.str.lower())
    for model, hit, n in _affected(calls, differs):
        yield Flag.of("other_model", model=model, count=len(hit), n=n, names=sorted(hit.reported_model.unique())[:3])


def drift(calls: pd.DataFrame) -> Iterator[Flag]:
    for model, own in calls[_FOR_STEADINESS].groupby("model"):
        if found := drift_of(own):
            yield Flag.of("drift", model=model, drifted=found)


def dependent_calls(calls: pd.DataFrame) -> Iterator[Flag]:
    for model, own in calls[_FOR_STEADINESS].groupby("model"):
        if found := worth_of(own):
            yield Flag.of("dependent_calls", model=model, worth=found)


def asked_tokens(calls: pd.DataFrame, which: str, otherwise: float | None) -> "pd.Series[float]":
    """Each call's asked "input" or "output" length, or `otherwise` where its line does not say."""
    asked = calls.get(f"asked_{which}_tokens", pd.Series(math.nan, calls.index))
    return asked.astype(float).fillna(math.nan if otherwise is None else otherwise)


def length_gaps(calls: pd.DataFrame, plan: Plan) -> Iterator[Flag]:
    """Counts above what any suite's requests allow: a reply's cap, and the size of the plan's longest prompt."""
    most_input, most_output = plan.tokens_per_call or (math.nan, None)
    gaps = {
        "over_cap": (calls.output_tokens, asked_tokens(calls, "output", most_output)),
        "over_prompt": (calls.prompt_tokens, pd.Series(most_input, calls.index)),
    }
    for code, (counted, allowed) in gaps.items():
        for model, hit, n in _affected(calls, calls.ok & (counted > EXCESS_RATIO * allowed + EXCESS_TOKENS)):
            worst = pd.DataFrame({"counted": counted, "allowed": allowed}).loc[hit.index].nlargest(1, "counted").iloc[0]
            yield Flag.of(code, model=model, count=len(hit), n=n, counted=worst.counted, allowed=worst.allowed)


TIMING_CHECKS = (
    failures,
    other_model,
    drift,
    buffered,
    client_lag,
    thin_load,
    cache_hits,
    missing_usage,
    unequal_lengths,
    dependent_calls,
    few_samples,
    batched,
)


def doubts(calls: pd.DataFrame, checks: Iterable[Check] = TIMING_CHECKS) -> list[Flag]:
    """What the checks find, gravest first."""
    return [flag for check in checks for flag in check(calls)]
