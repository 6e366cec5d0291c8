"""The share of instances that were resolved, and what each took. It needs neither the harness nor a container."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from metax_bench.analysis.cost import call_costs
from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import distribution, proportion, tidy
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.swebench.checks import Patches, doubts, faults, kept_patches
from metax_bench.suites.swebench.names import (
    GRADE_PHASE,
    OUTCOMES,
    PATCH_PHASE,
    RESOLVED,
    TIMED,
    UNSCORED,
    USAGE,
    Detail,
)

_COLUMNS = ["model", "item", "group", "status", "session", "agent_ms", "reference", "error_kind", "error"]
_OF_CALLS = {"calls": "one", "input_tokens": "prompt_tokens", "output_tokens": "output_tokens", "model_ms": "total_ms"}


def _usage(evidence: Evidence, sessions: "pd.Series[Any]") -> pd.DataFrame:
    """The sums of each session's answered calls. One call that lacks a figure makes its sum unknown."""
    calls = evidence.calls[evidence.calls.ok]
    costs = [call_costs(calls[calls.model == model], price) for model, price in evidence.plan.prices.items()]
    calls = calls.assign(one=1, cost=pd.concat(costs) if costs else float("nan"))
    figures = pd.DataFrame({name: calls[column] for name, column in {**_OF_CALLS, "cost": "cost"}.items()}, dtype=float)
    sums = figures.groupby(calls.session).sum(skipna=False)
    return sums.reindex(sessions.dropna().unique(), fill_value=0).reindex(sessions)  # a first call may be filtered


def instance_table(evidence: Evidence) -> pd.DataFrame:
    """A row for each model and instance that was begun, with the usage of the session that made its patch."""
    rows: dict[tuple[object, object], dict[str, Any]] = {}
    for line in evidence.operations.itertuples():
        detail = msgspec.convert(line.detail, Detail)
        row = rows.setdefault((line.model, line.item), {"model": line.model, "item": line.item, "status": UNSCORED})
        row |= {"group": detail.repo, "error_kind": line.error_kind, "error": line.error}
        if line.ok and line.phase == PATCH_PHASE:
            row |= {"session": detail.session, "agent_ms": line.total_ms}
        elif line.ok and line.phase == GRADE_PHASE:
            row |= {"status": detail.outcome, "reference": detail.reference}
    table = pd.DataFrame(list(rows.values()), columns=_COLUMNS).astype({"session": object, "agent_ms": float})
    usage = _usage(evidence, table.session).set_axis(table.index)
    usage["cost"] = usage.cost.where(table.model.isin(list(evidence.plan.prices)))
    return pd.concat([table, usage], axis=1)


def scores(model: str, own: pd.DataFrame) -> Iterator[Measurement]:
    scored = own[own.status != UNSCORED]
    for repo, rows in [(None, scored), *scored.groupby("group")]:
        yield proportion(RESOLVED, model, rows.status == "resolved", repo and str(repo), "deterministic", official=True)
    for outcome in (*OUTCOMES, UNSCORED):
        count = int((own.status == outcome).sum())
        yield Measurement(name=f"swebench.instances.{outcome}", model=model, value=count, unit="instances", n=len(own))


def per_instance(plan: Plan, model: str, scored: pd.DataFrame) -> Iterator[Measurement]:
    """Means and distributions over the scored instances, resolved or not."""

    def share_of_total(name: str, values: "pd.Series[float]", among: int, unit: str) -> Measurement:
        value = tidy(values.sum() / among) if among and values.notna().all() else None
        return Measurement(name=f"swebench.{name}", model=model, value=value, unit=unit, n=among)

    price = plan.prices.get(model)
    for name, unit in (USAGE | ({"cost": price.currency} if price else {})).items():
        yield share_of_total(name, scored[name], len(scored), unit)
        yield from distribution(f"swebench.{name}", model, scored[name], unit)
    if price:
        yield share_of_total("cost_per_resolved", scored.cost, int((scored.status == "resolved").sum()), price.currency)


def _items(table: pd.DataFrame) -> list[dict[str, Any]]:
    items = []
    for row in table.sort_values("status", key=lambda status: status == UNSCORED, kind="stable").to_dict("records"):
        known = {str(k): tidy(v) if isinstance(v, float) else v for k, v in row.items() if pd.notna(v)}
        score = {} if row["status"] == UNSCORED else {RESOLVED: float(row["status"] == "resolved")}
        items.append(known | {"scores": score})
    return items


def _predictions(patches: Patches) -> bytes:
    """In the form that the harness, the leaderboard and `--predictions` take."""
    fields = "model_name_or_path", "instance_id", "model_patch"
    lines = (dict(zip(fields, (*pair, patch), strict=True)) for pair, patch in sorted(patches.items()))
    return msgspec.json.Encoder().encode_lines(lines)


def evaluate(evidence: Evidence) -> Evaluation:
    plan, table, calls, measurements = evidence.plan, instance_table(evidence), measured(evidence.calls), []
    for model in plan.models:
        own, made = table[table.model == model], calls[calls.model == model]
        measurements += list(scores(model, own))
        if plan.max_calls:
            measurements += per_instance(plan, model, own[own.status != UNSCORED])
            measurements.append(proportion("swebench.success_rate", model, made.ok))
            for metric in TIMED:
                measurements += distribution(f"swebench.{metric}", model, made[metric][made.ok], "ms")
    patches = kept_patches(evidence)
    files = {"predictions.jsonl": _predictions(patches)} if patches else {}
    return Evaluation(
        measurements, list(doubts(evidence, table, patches)), _items(table), files, list(faults(evidence, patches))
    )
