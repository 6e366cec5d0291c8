"""The evaluator of the race between CLIs. notebooks/clis.ipynb takes the same steps in the open."""

import math
from typing import Any

import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.statistics import distribution, proportion, proportion_interval, tidy
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.clis.checks import race_doubts
from metax_bench.suites.clis.result import result_json
from metax_bench.suites.clis.tables import request_table, trial_table
from metax_bench.suites.clis.trial import API, DISTRIBUTIONS, TOKEN_CLASSES, TRIAL_PHASE


def repeated_accuracy(model: str, provider: str, trials: pd.DataFrame) -> Measurement:
    """The mean over cases. A repeat of a case is no new sample, so `n` and the interval count cases."""
    shares = (trials.status == "correct").groupby(trials.case).mean()
    n, right = len(shares), round(float(shares.sum()), 9)
    low, high = proportion_interval(math.floor(right), n), proportion_interval(math.ceil(right), n)
    value, ci = (tidy(right / n), (low[0], high[1])) if low and high else (None, None)
    return Measurement(name="clis.accuracy", model=model, group=provider, value=value, unit="share", n=n, ci=ci)


def serial_totals(trials: pd.DataFrame, plan: Plan) -> "pd.Series[float]":
    """The time of each repeat in which one provider answered every case: failing fast must not look quick."""
    times = trials[trials.ok].groupby("repeat").total_ms
    totals: pd.Series[float] = times.sum()[times.count() == (plan.provenance.scaffold or {})["cases"]]
    return totals


def per_trial(model: str, provider: str, trials: pd.DataFrame, plan: Plan) -> list[Measurement]:
    """Mean requests, tokens and cost. `n` is the number of trials that reported the figure.

    Every class is divided by the trials that have token counts at all, so the classes add up.
    """
    counted, price = int(trials.prompt_tokens.count()), plan.prices.get(model)

    def mean(name: str, values: "pd.Series[float]", unit: str, among: int) -> Measurement:
        n = int(values.count())
        value = tidy(values.sum() / among) if n and among else None
        return Measurement(name=f"clis.{name}", model=model, group=provider, value=value, unit=unit, n=n)

    means = [mean(name, trials[name], "requests", len(trials)) for name in ("requests", "failed_requests")]
    means += [mean(f"tokens.{name}", trials[name], "tokens", counted) for name in TOKEN_CLASSES]
    if price:  # one reply whose cost is unknown makes the mean unknown
        priced = 0 if price.per_call is None and trials.uncounted.any() else int(trials.cost_total.count())
        means += [mean(f"cost.{n}", trials[f"cost_{n}"], price.currency, priced) for n in (*TOKEN_CLASSES, "total")]
    return means


def case_items(trials: pd.DataFrame) -> list[dict[str, Any]]:
    """The lines of items.jsonl: one for each case of each provider, with its repeats inside."""
    columns = ["model", "provider", "case", "expected", "repeat", "status", "label", "answer", "error"]
    cases: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in trials[columns].astype(object).where(trials[columns].notna(), None).to_numpy().tolist():
        cases.setdefault(tuple(row[:4]), []).append(dict(zip(columns[4:], row[4:], strict=True)))
    items = []
    for (model, provider, case, expected), repeats in cases.items():
        misses = [repeat["status"] for repeat in repeats if repeat["status"] != "correct"]
        items.append(
            {
                "model": model,
                "item": case,
                "group": provider,
                "status": max(misses, key=misses.count, default="correct"),
                "scores": {"clis.accuracy": tidy(1 - len(misses) / len(repeats))},
                "expected": expected,
                "repeats": repeats,
            }
        )
    return items


def evaluate(evidence: Evidence) -> Evaluation:
    plan, trials, requests = evidence.plan, trial_table(evidence), request_table(evidence)
    measurements = []
    for names, own in trials.groupby(["model", "provider"], sort=False):
        model, provider = map(str, names)
        sent = requests[requests.ok & (requests.model == model) & (requests.provider == provider)]
        samples = {
            "request_ms": sent.total_ms,
            "serial_total_ms": serial_totals(own, plan),
            "extra_bytes": own.extra_bytes,
        }
        if provider != API:
            samples |= {name: own[name][own.ok] for name in ("process_ms", "overhead_ms", "extra_input_tokens")}
        measurements += [
            repeated_accuracy(model, provider, own),
            proportion("clis.success_rate", model, own.ok, provider),
        ]
        for name, values in samples.items():
            measurements += distribution(f"clis.{name}", model, values, DISTRIBUTIONS[name], provider)
        measurements += per_trial(model, provider, own, plan)
    flags = race_doubts(trials, requests, plan)
    cases = (plan.provenance.scaffold or {})["cases"]
    faults = planned_faults(plan, "runs", (block.count // cases for block in plan.work if block.phase == TRIAL_PHASE))
    return Evaluation(measurements, flags, case_items(trials), {"result.json": result_json(evidence, trials)}, faults)
