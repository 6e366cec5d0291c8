"""Statistics that an author chose beside the standard ones. Each follows from its name, so `verify` recomputes it."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import proportion, quantile, tidy
from metax_bench.errors import SettingsError
from metax_bench.evidence.choices import Choice
from metax_bench.evidence.summary import Measurement

OF_OPERATIONS = "operation_ms"
_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_NAME = re.compile(
    rf"(?:(?P<suite>[\w-]+)\.)?(?P<metric>\w+)\.(?:p(?P<percent>{_NUMBER})|(?P<plain>min|max|mean|share)"
    rf"|at_(?P<side>most|least)_(?P<bound>{_NUMBER})|is_(?P<word>\w+))",
    re.ASCII,
)
_UNITS = {"_ms": "ms", "_tokens_per_s": "tokens/s", "_tokens": "tokens", "inputs_per_s": "inputs/s"}


def quantiles(
    name: str, model: str, values: ArrayLike, qs: Iterable[float], unit: str, group: str | None = None
) -> list[Measurement]:
    """Several quantiles of one sample. That at 0.9 is called NAME.p90."""
    wanted = [float(q) for q in qs]
    if (odd := next((q for q in wanted if not 0 <= q <= 1), None)) is not None:
        raise SettingsError(f"A quantile lies between 0 and 1, such as 0.9 for the P90, and {odd:g} does not.")
    return [quantile(f"{name}.p{100 * q:.10g}", model, values, q, unit, group) for q in wanted]


def mean(name: str, model: str, values: ArrayLike, unit: str, group: str | None = None) -> Measurement:
    """The mean of the values that were observed. No interval holds for it without assuming their shape."""
    seen = pd.Series(np.asarray(values, dtype=float)).dropna()
    value = tidy(seen.mean()) if len(seen) else None
    return Measurement(name=name, model=model, group=group, value=value, unit=unit, n=len(seen))


def timed_calls(evidence: Evidence) -> pd.DataFrame:
    """The calls that count, with their times from when they were due. Of a block that began again, the last attempt."""
    calls = evidence.calls
    if any(block.whole for block in evidence.plan.work):
        calls = calls[calls.attempt == calls.groupby(["model", "group"], dropna=False).attempt.transform("max")]
    calls = measured(calls)
    replies = {model: Replies.of(evidence.plan, model) for model in evidence.plan.models}
    if len(calls) and not all(each.written for each in replies.values()):
        rated = (replies.get(str(model), Replies()).with_input_rates(own) for model, own in calls.groupby("model"))
        calls = pd.concat(rated).loc[calls.index]
    waited = calls.wait_ms.fillna(calls.queue_ms).fillna(0)
    return calls.assign(
        **{f"scheduled_{name}": waited + calls[name] for name in ("ttft_ms", "first_answer_ms", "total_ms")}
    )


def _statistic(choice: Choice, parts: re.Match[str], lines: pd.DataFrame) -> Measurement | None:
    name, model, group, metric = choice.name, choice.model or "", choice.group, parts["metric"]
    lines = lines[(lines.model == model) & (group is None or lines.group == group)]
    if metric not in lines or lines.empty:
        return None
    values = lines[metric]
    if parts["word"]:
        return proportion(name, model, values.astype(str) == parts["word"], group)
    if not pd.api.types.is_numeric_dtype(values) or (parts["plain"] == "share") != pd.api.types.is_bool_dtype(values):
        return None
    if parts["plain"] == "share":
        return proportion(name, model, values, group)
    if parts["side"]:
        kept = values <= float(parts["bound"]) if parts["side"] == "most" else values >= float(parts["bound"])
        return proportion(name, model, lines.ok & kept, group)
    unit = next((unit for ending, unit in _UNITS.items() if metric.endswith(ending)), "")
    if parts["plain"] == "mean":
        return mean(name, model, values[lines.ok], unit, group)
    q = float(parts["percent"] or {"min": 0, "max": 100}[parts["plain"]]) / 100
    return quantile(name, model, values[lines.ok], q, unit, group) if q <= 1 else None


def statistics_of(evidence: Evidence, choices: Iterable[Choice]) -> list[Measurement]:
    """Those choices that name a statistic of this run's log, computed. docs/notebooks.md has the names."""
    made = evidence.plan.provenance
    named = [(choice, parts) for choice in dict.fromkeys(choices) if (parts := _NAME.fullmatch(choice.name))]
    if not (
        ours := [(choice, parts) for choice, parts in named if parts["suite"] in (None, made.suite, made.evaluator)]
    ):
        return []
    calls, operations = timed_calls(evidence), evidence.operations
    operations = operations[operations.settled & (operations.phase != "warmup")]
    operations = operations.assign(**{OF_OPERATIONS: operations.total_ms.astype(float)})
    found = (_statistic(c, parts, operations if parts["metric"] == OF_OPERATIONS else calls) for c, parts in ours)
    return [measurement for measurement in found if measurement]
