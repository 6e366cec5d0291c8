"""The numbers of a recording, for each model and API."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.checks import buffered, client_lag, doubts, failures, other_model
from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.statistics import distribution, proportion
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.summary import CALL_METRICS, Measurement
from metax_bench.recording.names import AGENT_PHASE, CAP_UNDER_BUDGET, PROGRAM, RECORD, TOTALS, ProgramEnd


def _groups(calls: pd.DataFrame) -> "pd.Series[str]":
    """Each call's API. Copilot's own calls stand apart from those that it was asked to make."""
    apis = calls.endpoint.str.replace("/chat/completions", "/chat").str.replace(r".*/", "", regex=True)
    return apis.mask(calls.phase == AGENT_PHASE, AGENT_PHASE)


def _measurements(model: str, group: str, calls: pd.DataFrame) -> Iterator[Measurement]:
    def count(name: str, value: int, unit: str, n: int) -> Measurement:
        return Measurement(name=f"{RECORD}.{name}", model=model, group=group, value=value, unit=unit, n=n)

    answered = calls[calls.ok]
    yield count("calls", len(calls), "calls", len(calls))
    yield proportion(f"{RECORD}.success_rate", model, calls.ok[calls.error_kind != "cancelled"], group)
    for name, column in TOTALS.items():
        if len(counted := answered[column].dropna()):
            yield count(f"{name}.total", int(counted.sum()), "tokens", len(counted))
    for metric, unit in CALL_METRICS.items():
        if answered[metric].notna().any():
            yield from distribution(f"{RECORD}.{metric}", model, answered[metric], unit, group)


def _uncounted(calls: pd.DataFrame) -> Iterator[Flag]:
    answered = calls[calls.ok]
    for model, lacking in answered.prompt_tokens.isna().groupby(answered.model):
        if lacking.any():
            yield Flag.of("missing_usage", model=model, count=lacking.sum(), n=len(lacking))


def _program_flags(evidence: Evidence) -> Iterator[Flag]:
    if end := evidence.folder.observation(PROGRAM, ProgramEnd):
        if end.exit_code:
            yield Flag.of("exit_code", code=end.exit_code)
        if end.refused:
            commonest = max(end.refused, key=end.refused.__getitem__)
            yield Flag.of("not_forwarded", count=sum(end.refused.values()), reason=commonest)
        if end.capped:
            cap = evidence.plan.settings.get("max_tokens") or CAP_UNDER_BUDGET
            cut = int((evidence.calls.finish_reason == "length").sum())
            yield Flag.of("cap_added", count=end.capped, cap=cap, cut=cut)


def evaluate(evidence: Evidence) -> Evaluation:
    """The calls of a recorded program or a conversation."""
    calls, flags = evidence.calls, list(_program_flags(evidence))
    if calls.empty:
        explained = any(flag.code == "not_forwarded" for flag in flags) or evidence.folder.stop_reasons()
        return Evaluation([], [Flag.of("no_calls", case="" if explained else evidence.plan.provenance.suite), *flags])
    grouped = calls.groupby([calls.model, _groups(calls)])
    measurements = [each for (model, group), own in grouped for each in _measurements(str(model), str(group), own)]
    flags += doubts(calls[calls.error_kind != "cancelled"], (failures, other_model, buffered, client_lag, _uncounted))
    return Evaluation(measurements, [*flags, Flag("no_benchmark")])
