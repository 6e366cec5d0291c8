"""The reasons why a comparison of comparable runs may still mislead."""

from collections.abc import Collection, Iterator

from metax_bench.analysis.checks import LENGTH_RATIO_BETWEEN_MODELS
from metax_bench.compare.pairing import Side, lines_of, model_pairs
from metax_bench.evidence.flags import Flag

_TOLD_OTHERWISE = ("simulated", "few_samples", "failures", "unequal_lengths")


def failures(side: Side) -> Iterator[Flag]:
    for model in side.models:
        outcomes = [lines_of(lines, model).ok for lines in (side.evidence.calls, side.evidence.operations)]
        if failed := sum(int((~ok).sum()) for ok in outcomes):
            yield Flag.of("failures", model=model, count=failed, n=sum(map(len, outcomes)))


def own_doubts(side: Side) -> Iterator[Flag]:
    """What a run's own report doubts, in its words."""
    findings = side.summary.attribution_findings
    yield from (Flag("contradicted", f.message, f.params) for f in findings if f.verdict == "contradicted")
    yield from (flag for flag in side.summary.flags if flag.code not in _TOLD_OTHERWISE)


def pair_doubts(baseline: Side, other: Side, groups: Collection[str | None]) -> Iterator[Flag]:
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
    if left_out:
        yield Flag.of("left_out", names=left_out)
    for pair in pairs:
        made_calls = [lines_of(side.evidence.calls, model) for side, model in zip(both, pair, strict=True)]
        for code, length in (("unequal_lengths", "output_tokens"), ("unequal_prompts", "prompt_tokens")):
            a, b = (float(calls[length][calls.ok].median()) for calls in made_calls)
            if max(a, b) > LENGTH_RATIO_BETWEEN_MODELS * min(a, b):
                first, second = f"{pair[0]} ({baseline.name})", f"{pair[1]} ({other.name})"
                yield Flag.of(code, models=[first, second], tokens=[a, b])
