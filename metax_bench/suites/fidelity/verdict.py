"""Whether a model is within the tolerance of its reference."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.flags import Flag, Verdict
from metax_bench.suites.fidelity.answers import Answers
from metax_bench.suites.fidelity.distance import (
    FEWEST_PROMPTS,
    Estimate,
    Gap,
    doubt,
    mean_kl,
    parting_rate,
    passed_over,
)
from metax_bench.suites.fidelity.ladder import DEFAULT_TOLERANCE, parting_tolerance
from metax_bench.suites.fidelity.prompts import MOST_PROMPTS

NOISE_MARGIN = 2  # an honest copy of a noisy reference is as far from it as it is from itself, and must still pass
SAMPLING_RATE = 0.08  # a model that parts from itself more often than this is not decoding greedily
LEAST_DOUBT = 0.02  # the ladder's model has about 0.5
LEAST_VARIETY = 0.1  # different replies for each prompt
CALLS_A_PROMPT = 3


@dataclasses.dataclass
class Judgement:
    """`distance`, `noise` and `tolerance` are KL in nats or, from text alone, rates of parting."""

    gaps: dict[str, Gap]
    from_text: bool
    measure: Callable[[Sequence[Gap]], Estimate]
    distance: Estimate
    noise: Estimate
    tolerance: float
    raised: bool  # above the default, by the reference's noise
    verdict: Verdict = "not established"
    obstacle: Flag | None = None  # why there is no other verdict


def samples(answers: Answers) -> bool:
    """Whether its replies at temperature 0 are not the likeliest."""
    if answers.has_logprobs:
        return sum(map(passed_over, answers.first.values())) > max(1, len(answers.first) // 20)
    return parting_rate(answers.own_gaps()).beyond(SAMPLING_RATE)


def _too_certain(reference: Answers, from_text: bool) -> bool:
    """Replies that any form of the model would give, such as the set opening of a reasoning model."""
    answers = reference.first.values()
    if from_text:
        return len({answer.text for answer in answers}) < LEAST_VARIETY * len(answers)
    doubts = [each for answer in answers for each in doubt(answer)]
    return sum(doubts) < LEAST_DOUBT * len(doubts)


def prompts_needed(distance: Estimate, tolerance: float) -> int | None:
    """How many would bring the interval to one side, if the distance stays as it is. None if no run would do."""
    if distance.value is None or distance.ci is None:
        return 5 * FEWEST_PROMPTS
    value, (low, high) = distance.value, distance.ci
    if not tolerance or value == tolerance:
        return None
    # On the scale of square roots, an interval of a count or a skewed mean is about even, and shrinks with √n.
    reach, room = (math.sqrt(end) - math.sqrt(value) for end in (high if value < tolerance else low, tolerance))
    needed = 10 * math.ceil(distance.n * (reach / room) ** 2 / 8)  # a quarter more, to the next ten
    return needed if needed <= MOST_PROMPTS else None


def judge(reference: Answers, other: Answers, tolerance: float | None = None) -> Judgement:
    """`tolerance` is in nats. Without one the default holds, or twice the reference's own noise if that is more."""
    gaps = reference.gaps_to(other)
    from_text = 2 * sum(each.kl is not None for each in gaps.values()) <= len(gaps)
    measure = parting_rate if from_text else mean_kl
    distance, noise = measure(list(gaps.values())), measure(reference.own_gaps())
    asked = DEFAULT_TOLERANCE if tolerance is None else tolerance
    asked = parting_tolerance(asked) if from_text else asked
    limit = max(asked, NOISE_MARGIN * (noise.value or 0)) if tolerance is None else asked
    found = Judgement(gaps, from_text, measure, distance, noise, tidy(limit), raised=limit > asked)
    unanswered = other.failed.keys() & reference.first.keys()
    if not gaps:
        found.obstacle = Flag("nothing_compared")
    elif from_text and (sampling := [each.model for each in (reference, other) if samples(each)]):
        found.obstacle = Flag.of("text_of_sampler", models=sampling)
    elif noise.value is None and tolerance is None:
        found.obstacle = Flag("noise_unknown")
    elif distance.beyond(found.tolerance):
        found.verdict = "contradicted"
    elif unanswered:
        found.obstacle = Flag.of("some_unanswered", count=len(unanswered))
    elif _too_certain(reference, from_text):
        found.obstacle = Flag("too_certain")
    elif distance.within(found.tolerance):
        found.verdict = "established"
    elif needed := prompts_needed(distance, found.tolerance):
        found.obstacle = Flag.of("more_calls", prompts=needed, calls=CALLS_A_PROMPT * (needed - distance.n))
    else:
        found.obstacle = Flag("at_the_tolerance")
    return found
