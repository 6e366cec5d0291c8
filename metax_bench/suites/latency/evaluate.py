"""The latency suite's evaluator. notebooks/benchmark.ipynb takes the same steps in the open."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.checks import FULL_REPLY_SHARE, asked_tokens, doubts
from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import distribution, proportion
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import CALL_METRICS, Measurement

STANDARD_PROMPT_SHA256 = "e030ebea01568c4df0b25b37875f168e2a23e39c38d4eb82b6a6a5afb59f2e38"
MOST_CHARACTERS_A_TOKEN, SHORT_PROMPT = 8, 500


def _cut_prompts(calls: pd.DataFrame, prompt: str) -> Iterator[Flag]:
    characters = len(" ".join(prompt.split()))
    for model, counted in calls.prompt_tokens[calls.ok].groupby(calls.model).median().items():
        if characters > MOST_CHARACTERS_A_TOKEN * counted + SHORT_PROMPT:
            yield Flag.of("cut_prompt", model=model, counted=counted, characters=characters)


def _short_replies(calls: pd.DataFrame, plan: Plan) -> Iterator[Flag]:
    """A cap is a length that was asked for only under --ignore-eos."""
    for target, endpoint in plan.endpoints.items():
        for model in (m for m in plan.models if plan.split(m)[1] == target and endpoint.request.get("ignore_eos")):
            served = calls[calls.ok & (calls.model == model)]
            counted, asked = served.output_tokens, asked_tokens(served, "output", plan.settings["max_tokens"])
            if (counted / asked).median() < FULL_REPLY_SHARE:
                yield Flag.of("short_replies", model=model, counted=counted.median(), asked=asked.median())


def latency_doubts(evidence: Evidence) -> list[Flag]:
    calls, settings = measured(evidence.calls), evidence.plan.settings
    warm = [Flag("warm_cache")] if settings.get("cache") == "warm" else []
    return [
        *warm,
        *_cut_prompts(calls, settings.get("prompt", "")),
        *_short_replies(calls, evidence.plan),
        *doubts(calls),
    ]


def _plan_faults(plan: Plan) -> Iterator[Fault]:
    settings, provenance = plan.settings, plan.provenance
    for setting, phase in (("runs", "measure"), ("warmup", "warmup")):
        work = (sum(b.count for b in plan.work if (b.model, b.phase, b.fixed) == (m, phase, True)) for m in plan.models)
        yield from planned_faults(plan, setting, work)
    if "prompt" in settings:
        asked = json_sha256([{"role": "user", "content": settings["prompt"]}])
        standard = asked == STANDARD_PROMPT_SHA256 and settings.get("cache") == "cold"
        if asked != provenance.data_sha256 or (provenance.unmodified and not standard):
            yield Fault("plan.json", None, "Its provenance is not that of its prompt.", "其来源信息与其提示词不符。")


def _measurements(calls: pd.DataFrame, model: str, replies: Replies) -> Iterator[Measurement]:
    yield proportion("latency.success_rate", model, calls.ok)
    served = replies.with_input_rates(calls[calls.ok])
    for metric, unit in replies.metrics.items():
        yield from distribution(f"latency.{metric}", model, served[metric], unit)


def evaluate(evidence: Evidence) -> Evaluation:
    calls = measured(evidence.calls)
    measurements: list[Measurement] = []
    for name, made in calls[["model", "ok", *CALL_METRICS]].groupby("model"):
        measurements += _measurements(made, str(name), Replies.of(evidence.plan, str(name)))
    return Evaluation(measurements, latency_doubts(evidence), faults=list(_plan_faults(evidence.plan)))
