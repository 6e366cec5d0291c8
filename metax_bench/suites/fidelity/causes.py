"""The plain reasons why two servers differ, which are worth ruling out before the weights are blamed."""

from collections import Counter
from collections.abc import Collection, Iterator

from metax_bench.evidence.flags import Flag
from metax_bench.suites.fidelity.answers import Answers
from metax_bench.suites.fidelity.verdict import Judgement, samples

MOST = 0.9
FEWEST_HOT = 5


def _counts(reference: Answers, other: Answers, long: Collection[str]) -> Iterator[Flag]:
    pairs = ((item, answer.prompt_tokens, other.first.get(item)) for item, answer in reference.first.items())
    more = {item: new.prompt_tokens - count for item, count, new in pairs if count and new and new.prompt_tokens}
    if differing := {item: tokens for item, tokens in more.items() if tokens}:
        tokens, times = Counter(differing.values()).most_common(1)[0]
        case = "template" if times >= MOST * len(more) else "tokenizer"
        if all(item in long and tokens < 0 for item, tokens in differing.items()):
            case = "cut"
        yield Flag.of("prompt_counts", case=case, model=other.model, tokens=tokens, count=len(differing), n=len(more))


def _temperature(reference: Answers, other: Answers) -> Iterator[Flag]:
    yield from (
        Flag.of("temperature", case="samples", model=each.model) for each in (reference, other) if samples(each)
    )
    moved, unmoved = ([gap.parted for gap in each.hot_gaps()] for each in (reference, other))
    if min(len(moved), len(unmoved)) >= FEWEST_HOT and 2 * sum(moved) > len(moved) + 2 and not any(unmoved):
        yield Flag.of("temperature", case="greedy", model=other.model, n=len(unmoved))


def causes(reference: Answers, other: Answers, judgement: Judgement, long: Collection[str]) -> Iterator[Flag]:
    """`long` has the ids of the long prompts."""
    yield from _counts(reference, other, long)
    yield from _temperature(reference, other)
    gaps, tolerance = judgement.gaps.items(), judgement.tolerance
    of_long = judgement.measure([gap for item, gap in gaps if item in long])
    of_short = judgement.measure([gap for item, gap in gaps if item not in long])
    if of_long.beyond(tolerance) and of_short.value is not None and of_short.value <= tolerance:
        yield Flag.of("long_prompts", model=other.model)
    if failed := [item for item in other.failed if item in reference.first]:
        case = "long" if all(item in long for item in failed) else "any"
        yield Flag.of("unanswered", case=case, model=other.model, count=len(failed), error=other.failed[failed[0]])
