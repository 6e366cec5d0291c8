"""The fidelity suite's evaluator. notebooks/fidelity.ipynb takes the same steps in the open."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Fault, Finding, Flag, plain
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.fidelity.answers import Answers, asked_in, sides
from metax_bench.suites.fidelity.causes import causes
from metax_bench.suites.fidelity.distance import Estimate, Gap, mean_kl, parting_rate, same_text, top_token_agreement
from metax_bench.suites.fidelity.prompts import FIRST, LONG, Prompt
from metax_bench.suites.fidelity.verdict import Judgement, judge, samples

MEASURES = {
    "kl": (mean_kl, "nats"),
    "top_token_agreement": (top_token_agreement, "share"),
    "parting_rate": (parting_rate, "share"),
    "same_text": (same_text, "share"),
}
FURTHEST_SHOWN, EXCERPT = 5, 90


def _measurement(name: str, model: str, found: Estimate, unit: str, group: str | None = None) -> Measurement:
    value, ci, n = found
    return Measurement(name=f"fidelity.{name}", model=model, group=group, value=value, unit=unit, n=n, ci=ci)


def _distances(model: str, gaps: Sequence[Gap]) -> list[Measurement]:
    return [_measurement(name, model, measure(gaps), unit) for name, (measure, unit) in MEASURES.items()]


def _measurements(model: str, found: Judgement, prompts: Mapping[str, Prompt]) -> Iterator[Measurement]:
    unit, n = "share" if found.from_text else "nats", found.distance.n
    yield from _distances(model, list(found.gaps.values()))
    yield _measurement("noise", model, found.noise, unit)
    yield _measurement("tolerance", model, Estimate(found.tolerance if n else None, None, n), unit)
    yield _measurement("same_model", model, Estimate(int(found.verdict == "established") if n else None, None, n), "")
    for group in filter(None, dict.fromkeys(prompt.group for prompt in prompts.values())):
        gaps = [gap for item, gap in found.gaps.items() if prompts[item].group == group]
        yield _measurement("distance_by_group", model, found.measure(gaps), unit, group)


def _excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= EXCERPT else f"{text[: EXCERPT // 3]}…{text[-2 * EXCERPT // 3 :]}"


def _furthest(reference: Answers, other: Answers, found: Judgement, prompts: Mapping[str, Prompt]) -> list[Any]:
    def apart(gap: Gap) -> float:
        return (1 / gap.tokens if gap.parted else 0) if found.from_text else gap.kl or 0

    ranked = sorted((item for item, gap in found.gaps.items() if apart(gap)), key=lambda i: -apart(found.gaps[i]))
    return [
        {
            "item": item,
            "prompt": _excerpt(prompts[item].text),
            "reference": _excerpt(reference.first[item].text),
            "reply": _excerpt(other.first[item].text),
            "kl": found.gaps[item].kl,
            "tokens": found.gaps[item].tokens,
        }
        for item in ranked[:FURTHEST_SHOWN]
    ]


def _basis(found: Judgement) -> list[Flag]:
    value, ci, n = found.distance
    low, high = ci or (None, None)
    case = "text" if found.from_text else "kl"
    distance = Flag.of("distance", case=case, value=value, low=low, high=high, n=n, tolerance=found.tolerance)
    return [*([distance] if n else []), *filter(None, [found.obstacle])]


def _doubts(reference: Answers, other: Answers, found: Judgement) -> Iterator[Flag]:
    if found.from_text and found.gaps:
        lacking = [each for each in (reference, other) if not each.has_logprobs]
        refusing = next((each for each in lacking if each.refusal), None)
        case = "refused" if refusing else "none" if lacking else "unmatched"
        models = [each.model for each in ([refusing] if refusing else lacking or [other])]
        yield Flag.of("text_only", case=case, models=models, error=refusing and refusing.refusal)
    if found.raised:
        yield Flag("noisy_reference")
    elif (found.noise.value or 0) > found.tolerance:
        yield Flag("tolerance_under_noise")


def _faults(evidence: Evidence) -> Iterator[Fault]:
    plan = evidence.plan
    yield from planned_faults(plan, "limit", (block.count for block in plan.work if block.phase == FIRST))
    if (asked := evidence.folder.observation("prompts", dict[str, Any])) or evidence.calls.ok.any():
        asked, earlier = asked or {}, (plan.provenance.scaffold or {}).get("reference", {})
        planned = plan.provenance.data_sha256, earlier.get("answers_sha256", json_sha256(None))
        if (json_sha256(asked.get("prompts")), json_sha256(asked.get("reference"))) != planned:
            yield Fault("observations/prompts.json", None, "It is not what the plan names.", "它与计划所记录的不符。")


def _add_reference(result: Evaluation, reference: Answers, plan: Plan) -> None:
    if earlier := (plan.provenance.scaffold or {}).get("reference"):
        result.flags += [Flag("simulated_reference")] if earlier["simulated"] else []
    else:
        model, own = reference.model, reference.own_gaps()
        itself = Estimate(1 if own else None, None, len(own))  # a threshold holds for every model, the reference too
        result.measurements += [*_distances(model, own), _measurement("same_model", model, itself, "")]
    if errors := list(reference.failed.values()):
        result.flags.append(Flag.of("reference_failed", count=len(errors), error=errors[0]))
    if samples(reference):
        result.flags.append(Flag.of("temperature", case="samples", model=reference.model))


def _add_test(
    result: Evaluation, reference: Answers, other: Answers, plan: Plan, prompts: Mapping[str, Prompt]
) -> None:
    found = judge(reference, other, plan.settings.get("tolerance"))
    named = list(causes(reference, other, found, {item for item, prompt in prompts.items() if prompt.group == LONG}))
    result.measurements += _measurements(other.model, found, prompts)
    result.flags += [*named, *_doubts(reference, other, found)]
    params = {
        "suite": plan.provenance.suite,  # which keeps it out of "Who answered"
        "model": other.model,
        "reference": reference.model,
        "from_text": found.from_text,
        "basis": [Flag.of("verdict", case=found.verdict, reference=reference.model), *_basis(found)],
        "causes": named,
        "furthest": _furthest(reference, other, found, prompts),
    }
    target = plan.split(other.model)[1]
    result.findings.append(
        Finding(code="same_model", params=plain(params), target=target, verdict=found.verdict, evidence="replies.jsonl")
    )
    result.items += (
        {
            "model": other.model,
            "item": item,
            "group": prompts[item].group,
            "status": "parted" if gap.parted else "same",
            "kl": gap.kl,
            "tokens": gap.tokens,
        }
        for item, gap in found.gaps.items()
    )


def evaluate(evidence: Evidence) -> Evaluation:
    result = Evaluation([], faults=list(_faults(evidence)))
    if result.faults:
        return result
    prompts = {prompt.id: prompt for prompt in asked_in(evidence).prompts}
    for reference, others in sides(evidence):
        _add_reference(result, reference, evidence.plan)
        for other in others:
            _add_test(result, reference, other, evidence.plan, prompts)
    result.flags = [flag for place, flag in enumerate(result.flags) if flag not in result.flags[:place]]
    return result
