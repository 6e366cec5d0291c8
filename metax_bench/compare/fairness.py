"""The reasons why a comparison of comparable runs may still mislead."""

from collections.abc import Collection, Iterator

from metax_bench.analysis.checks import LENGTH_RATIO_BETWEEN_MODELS
from metax_bench.compare.pairing import Side, lines_of, model_pairs
from metax_bench.evidence.summary import Flag
from metax_bench.language import Language

_TOLD_OTHERWISE = ("simulated", "few_samples", "failures", "unequal_lengths")


def run_doubts(side: Side, say: Language) -> Iterator[Flag]:
    """What a run's own report doubts, and its failures."""
    evidence = side.evidence
    for finding in side.summary.findings:
        if finding.verdict == "contradicted":
            yield Flag("contradicted", finding.detail)
    for model in side.models:
        outcomes = [lines_of(lines, model).ok for lines in (evidence.calls, evidence.operations)]
        if failed := sum(int((~ok).sum()) for ok in outcomes):
            n = sum(map(len, outcomes))
            yield Flag(
                "failures",
                say(
                    f"{failed:,} of {n:,} failed on {model}. Its times cover only the others, and so flatter it.",
                    f"{model} 的 {n:,} 次中有 {failed:,} 次失败。其时间只统计成功的部分，因此偏于乐观。",
                ),
            )
    yield from (flag for flag in side.summary.flags if flag.code not in _TOLD_OTHERWISE)


def pair_doubts(baseline: Side, other: Side, groups: Collection[str | None], say: Language) -> Iterator[Flag]:
    """What was left out, and what was unequal. `groups` are those that were compared."""
    pairs, both = model_pairs(baseline, other), (baseline, other)
    left_out: list[str] = []
    for place, side in enumerate(both):
        compared = {pair[place] for pair in pairs}
        left_out += (f"{model} ({side.name})" for model in side.models if model not in compared)
        if groups:
            calls = side.evidence.calls
            made = calls.group[calls.model.isin(compared) & (calls.phase == "measure")].dropna().unique()
            left_out += (f"{group} ({side.name})" for group in made if group not in groups)
    if names := ", ".join(left_out):
        yield Flag(
            "left_out",
            say(
                f"Left out, as the other run lacks them: {names}. To set one model against another, give --model once "
                "for each run.",
                f"另一次运行中没有以下各项，故未比较：{names}。要比较两个不同的模型，请为每次运行各给一个 --model。",
            ),
        )
    for pair in pairs:
        made_calls = [lines_of(side.evidence.calls, model) for side, model in zip(both, pair, strict=True)]
        a, b = (float(calls.output_tokens[calls.ok].median()) for calls in made_calls)
        if max(a, b) > LENGTH_RATIO_BETWEEN_MODELS * min(a, b):
            first, second = f"{pair[0]} ({baseline.name})", f"{pair[1]} ({other.name})"
            yield Flag(
                "unequal_lengths",
                say(
                    f"A typical reply has {a:,.0f} tokens from {first} and {b:,.0f} from {second}, so total times "
                    "differ for that reason too. Compare time per token.",
                    f"{first} 的回复通常为 {a:,.0f} 个 token，{second} 为 {b:,.0f} 个，总耗时也会因此不同。请比较每 token 耗时。",
                ),
            )
