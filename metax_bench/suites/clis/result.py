"""`result.json`: a race in the ai-cli-benchmark format, with extra keys for what that format cannot say."""

from typing import Any

import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.statistics import tidy
from metax_bench.attribution.findings import attribution
from metax_bench.evidence.encoding import json_sha256, pretty_json
from metax_bench.evidence.plan import Plan
from metax_bench.suites.clis.tables import STATUSES
from metax_bench.suites.clis.trial import API

USAGE = {
    "input_tokens": "prompt_tokens",
    "plain_input_tokens": "plain_input",
    "cached_input_tokens": "cache_read",
    "cache_write_tokens": "cache_write",
    "output_tokens": "output",
    "reasoning_tokens": "reasoning",
}
USAGE_RULE = {
    "input_tokens": "includes cached_input_tokens and cache_write_tokens",
    "output_tokens": "includes reasoning_tokens",
    "unreported": "names the counts that some or all trials lack; their figure sums the rest, so a 0 is no observation",
}


def zero_cache_read(trials: pd.DataFrame) -> str:
    """Whether every cache read was seen to be 0: "held", "not held" or "unreported"."""
    if (trials.cache_read > 0).any():
        return "not held"
    return "unreported" if _lacks(trials, "cache_read") else "held"


def _lacks(trials: pd.DataFrame, column: str) -> bool:
    return bool(trials[column].isna().all() or (trials[column].isna() & (trials.ok | trials.uncounted)).any())


def _provider(plan: Plan, model: str, provider: str, trials: pd.DataFrame) -> dict[str, Any]:
    signed_in, price = provider != API and bool(plan.settings["sign_in"]), plan.prices.get(model)
    usage: dict[str, Any] = {key: int(trials[column].sum()) for key, column in USAGE.items()}
    if trials.reasoning.isna().all():
        usage["reasoning_tokens"] = None  # the one count for which the format allows it
    priced = price and trials.cost_total.count() and not (price.per_call is None and trials.uncounted.any())
    return {
        "provider": provider,
        "model": model,
        "version": (plan.provenance.scaffold or {})["versions"].get(provider),
        "boundary": "serial total of requests" if provider == API else "serial total of fresh processes, end to end",
        "elapsed_ms": tidy(trials.total_ms.sum()),
        "cases": len(trials),
        "passed": int((trials.status == "correct").sum()),
        "outcomes": {status: int((trials.status == status).sum()) for status in STATUSES},
        "requests": None if signed_in else int(trials.requests.sum()),
        "failed_requests": None if signed_in else int(trials.failed_requests.sum()),
        "usage": {
            **usage,
            "unreported": [key for key, column in USAGE.items() if _lacks(trials, column)],
            "source": "self-reported" if signed_in else "recorded",
        },
        "cost": {"total": tidy(trials.cost_total.sum()), "currency": price.currency} if price and priced else None,
    }


def result_json(evidence: Evidence, trials: pd.DataFrame) -> bytes:
    """Each provider's figures are sums over all repeats."""
    plan, settings = evidence.plan, evidence.plan.settings
    nonces = trials.nonce_sha256.dropna().tolist()
    cache = {
        "nonce_added_at_prompt_start": not settings["no_nonce"],
        "nonce_sha256": None if settings["no_nonce"] else json_sha256(nonces),  # of the list of each trial's own
        **({"zero_cache_read": zero_cache_read(trials)} if settings["require_zero_cache_read"] else {}),
    }
    design = {
        **{name: value for name, value in settings.items() if name.endswith("_sha256")},
        "reasoning_effort": settings["effort"],
        "distinct_cases": (plan.provenance.scaffold or {})["cases"],
        "repeats": settings["runs"],
        "usage_rule": USAGE_RULE,
        "cache_observation": cache,
    }
    providers = [
        _provider(plan, model, provider, trials[(trials.model == model) & (trials.provider == provider)])
        for model in plan.models
        for provider in settings["providers"]
    ]
    complete = len(trials) == sum(block.count for block in plan.work if block.fixed)
    run = {"run_id": plan.run_id, "attribution": attribution(evidence), "complete": complete}
    return pretty_json({**run, "test_design": design, "providers": providers})
