"""A race's evidence as two tables, of requests and of trials, and the one rule by which an answer passes."""

import json
import re
from collections.abc import Sequence

import msgspec
import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.scores import without_reasoning
from metax_bench.errors import EvidenceError
from metax_bench.evidence.prices import Price
from metax_bench.suites.clis.trial import API, TOKEN_CLASSES, Sent, Trial, label_key

STATUSES = ("correct", "wrong", "unparsed", "truncated", "limit", "failed")
LIMITS = ("timeout", "request_limit")
TRIAL = ["model", "provider", "trial"]
COUNTS = {  # a call's column, and the same count in a CLI's own report
    "prompt_tokens": "prompt",
    "cache_read_tokens": "cache_read",
    "cache_write_tokens": "cache_write",
    "output_tokens": "completion",
    "reasoning_tokens": "reasoning",
}

_LABEL = re.compile(r'[{,]\s*"label"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|[\w.+-]+)\s*(?=[,}])')


def read_label(answer: str, labels: Sequence[str]) -> str | None:
    """The label that an answer's JSON names, after any reasoning. None unless that is exactly one of `labels`."""
    known = {label_key(label): label for label in labels}
    said = without_reasoning(answer)
    values = (json.loads(value, strict=False) if value[0] == '"' else value for value in _LABEL.findall(said))
    named = set(map(label_key, values))
    return known.get(named.pop()) if len(named) == 1 else None


def _settled(evidence: Evidence) -> tuple[pd.DataFrame, list[Trial]]:
    lines = evidence.operations[evidence.operations.settled].rename(columns={"group": "provider", "item": "trial"})
    try:
        return lines.reset_index(drop=True), msgspec.convert(lines.detail.tolist(), list[Trial])
    except msgspec.ValidationError as error:
        raise EvidenceError(f"{evidence.folder.operations_file.name} holds a line that is no trial: {error}.") from None


def request_table(evidence: Evidence) -> pd.DataFrame:
    """The calls of the finished trials, in order, each with its `provider`, its `trial` and what it asked for."""
    lines, details = _settled(evidence)
    rows = [
        (*key, *msgspec.structs.astuple(sent))
        for key, detail in zip(lines[TRIAL].itertuples(index=False), details, strict=True)
        for sent in detail.requests
    ]
    asked = pd.DataFrame(rows, columns=[*TRIAL, *Sent.__struct_fields__])
    asked = asked.astype(dict.fromkeys([*TRIAL, "item"], "str") | {"attempt": int, "bytes": int, "intact": bool})
    calls = evidence.calls.rename(columns={"group": "provider"})
    return asked.merge(calls, on=["model", "provider", "item", "attempt"])


def _spent(requests: pd.DataFrame) -> pd.DataFrame:
    """What each trial's requests add up to. One reply that is not counted leaves its trial's tokens unknown."""
    uncounted = (requests.http_status == 200) & (requests.prompt_tokens.isna() | requests.output_tokens.isna())
    each = requests.assign(uncounted=uncounted, failed=~requests.ok).groupby(TRIAL)
    counts = each[list(COUNTS)].sum(min_count=1).mask(each.uncounted.any(), axis="index")
    return counts.assign(
        requests=each.size(),
        failed_requests=each.failed.sum(),
        in_requests_ms=each.total_ms.sum(),
        first_bytes=each.bytes.first(),
        first_input=each.prompt_tokens.first(),
        cut=each.finish_reason.last() == "length",
        uncounted=each.uncounted.any(),
    )


def _costs(trials: pd.DataFrame, price: Price | None) -> pd.DataFrame:
    costs = pd.DataFrame(index=trials.index, columns=[*TOKEN_CLASSES, "total"], dtype=float)
    if price and price.per_call is not None:
        costs["total"] = price.per_call * (trials.requests - trials.failed_requests)
    elif price:
        costs["plain_input"] = price.cost(trials.plain_input, 0)
        costs["cache_read"] = price.cost(trials.cache_read, 0, cache_read=trials.cache_read)
        costs["cache_write"] = price.cost(trials.cache_write, 0, cache_write=trials.cache_write)
        costs["output"], costs["reasoning"] = price.cost(0, trials.output), price.cost(0, trials.reasoning)
        costs["total"] = costs.plain_input + costs.cache_read.fillna(0) + costs.cache_write.fillna(0) + costs.output
    return costs.add_prefix("cost_")


def trial_table(evidence: Evidence) -> pd.DataFrame:
    """A row for each finished trial, with its verdict, times, tokens and cost. Not observed is null.

    `plain_input`, `cache_read` and `cache_write` add up to `prompt_tokens`; `reasoning` is a part of `output`.
    """
    plan, (lines, details) = evidence.plan, _settled(evidence)
    fields = pd.DataFrame(map(msgspec.structs.astuple, details), columns=Trial.__struct_fields__)
    trials = lines[[*TRIAL, "ok", "error", "error_kind", "total_ms"]].astype(dict.fromkeys(TRIAL, "str"))
    trials = trials.join(fields.drop(columns=["requests", "self_reported"])).astype({"total_ms": float})
    trials = trials.join(_spent(request_table(evidence)), on=TRIAL)

    is_cli = trials.provider != API
    signed_in = is_cli & bool(plan.settings.get("sign_in"))
    for column, name in COUNTS.items():
        own = pd.Series([(detail.self_reported or {}).get(name) for detail in details], dtype=float)
        trials[f"own_{column}"], trials[column] = own, trials[column].astype(float).mask(signed_in, own)
    for column in ("requests", "failed_requests"):
        trials[column] = trials[column].fillna(0).mask(signed_in)

    labels = (plan.provenance.scaffold or {}).get("labels", [])
    label = pd.Series([read_label(detail.answer or "", labels) for detail in details], dtype=object)
    verdicts = [
        (trials.error_kind.isin(LIMITS), "limit"),
        (trials.cut.eq(True), "truncated"),
        (~trials.ok, "failed"),
        (label.isna(), "unparsed"),
        (label != trials.expected, "wrong"),
    ]
    status = pd.Series("correct", index=trials.index)
    for which, name in reversed(verdicts):
        status = status.mask(which, name)

    direct = trials[~is_cli].set_index(["model", "trial"]).first_input.rename("direct_input")
    trials = trials.assign(
        label=label.where(status.isin(["correct", "wrong"])),
        status=status,
        self_reported=signed_in,
        uncounted=trials.uncounted.eq(True) | (signed_in & trials.ok & trials.prompt_tokens.isna()),
        process_ms=trials.total_ms.where(is_cli),
        overhead_ms=(trials.total_ms - trials.in_requests_ms).where(is_cli),
        extra_bytes=trials.first_bytes - trials.prompt_bytes,
        extra_input_tokens=(trials.first_input - trials.join(direct, on=["model", "trial"]).direct_input).where(is_cli),
        plain_input=trials.prompt_tokens - trials.cache_read_tokens.fillna(0) - trials.cache_write_tokens.fillna(0),
        **{name: trials[f"{name}_tokens"] for name in TOKEN_CLASSES[1:]},
    )
    costs = [_costs(trials[trials.model == model], plan.prices.get(model)) for model in plan.models]
    return trials.join(pd.concat(costs))
