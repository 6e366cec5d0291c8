"""How far two replies to one prompt are apart, and the intervals of that over many prompts."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import special

from metax_bench.analysis.statistics import ALPHA, proportion_interval, tidy
from metax_bench.evidence.record import Logprobs
from metax_bench.suites.fidelity.prompts import BYTES_A_TOKEN

Top = Sequence[tuple[str, float]]

FEWEST_PROMPTS = 4  # for an interval
ROUNDING = 1e-4  # added to the rest's share, where a server's rounding would otherwise count as a difference
IMPOSSIBLE = -100  # servers write -9999 and the like for minus infinity
TIE = 0.05  # in nats
_MARKER = re.compile(r"<[|｜].*[|｜]>|</s>|<end_of_turn>|<eos>")  # one engine spells these out, and another does not
_BROKEN = re.compile(r"\\x[89a-f][0-9a-f]")  # bytes that are no whole character


class Answer(msgspec.Struct, kw_only=True):
    """What the test needs of one reply. `text` begins with the reasoning, if there is any."""

    text: str
    logprobs: Logprobs | None = None
    tokens: int | None = None
    prompt_tokens: int | None = None

    @property
    def has_logprobs(self) -> bool:
        """Some servers give them after the temperature is applied, which leaves one certain token."""
        return any(len(top) > 1 and top[1][1] > IMPOSSIBLE for _, top in self.logprobs or ())


class Gap(NamedTuple):
    """Two replies, as far as they share their context: up to and including the token at which they part."""

    parted: bool
    tokens: int  # how many that is, judging by the text
    kl: float | None  # the mean over the `compared` tokens that both have log-probabilities for
    compared: int
    agreed: int  # of those, where both rank the same token first


class Estimate(NamedTuple):
    value: float | None
    ci: tuple[float, float] | None
    n: int  # prompts

    def beyond(self, limit: float) -> bool:
        return self.ci is not None and self.ci[0] > limit

    def within(self, limit: float) -> bool:
        return self.ci is not None and self.ci[1] <= limit


def _name(token: str, keep_bytes: bool = True) -> str:
    """Empty for a token that engines spell differently."""
    unreadable = "\ufffd" in token or _MARKER.fullmatch(token) or (not keep_bytes and _BROKEN.search(token))
    return "" if unreadable else token


def _shares(*tops: Top) -> list[dict[str, float]]:
    keep_bytes = all(any(_BROKEN.search(token) for token, _ in top) for top in tops)
    found = [defaultdict[str, float](float) for _ in tops]
    for shares, top in zip(found, tops, strict=True):
        for token, logprob in top:
            shares[_name(token, keep_bytes)] += math.exp(min(0, max(logprob, IMPOSSIBLE)))
    return list(map(dict, found))


def _filled(own: Mapping[str, float], other: Mapping[str, float]) -> dict[str | None, float]:
    """A token that only the other lists gets the nearest share that it can have here. None stands for the rest."""
    least, rest = min(own.values()), max(0.0, 1 - sum(own.values()))
    guessed = {token: min(share, least) for token, share in other.items() if token not in own}
    scale = min(1.0, (rest + ROUNDING) / sum(guessed.values())) if guessed else 1.0
    shares: dict[str | None, float] = {token: share * scale for token, share in guessed.items()}
    return {**shares, **dict(own.items()), None: max(0.0, rest - sum(shares.values())) + ROUNDING}


def kl_divergence(reference: Top, other: Top) -> float:
    """In nats, over the tokens that either lists and one bucket for the rest."""
    first, second = _shares(reference, other)
    p, q = _filled(first, second), _filled(second, first)
    return max(0.0, sum(share * math.log(share / q[token]) - share + q[token] for token, share in p.items()))


def _listed(token: str, top: Top) -> bool:
    return any(_name(token) == _name(each) for each, _ in top)


def _plain(answer: Answer) -> bytes:
    return answer.text.rstrip("\ufffd").strip().encode()  # the cap may cut a character in two


def gap(reference: Answer, other: Answer) -> Gap:
    first, second = _plain(reference), _plain(other)
    shared = next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )
    only_cut = 0 < shared == min(len(first), len(second)) and reference.tokens == other.tokens is not None
    parted = first != second and not only_cut
    length = reference.tokens or max(1, len(first) // BYTES_A_TOKEN)
    tokens = min(length, length * shared // max(1, len(first)) + 1) if parted else length
    divergences, agreed, read = [], 0, 0
    both = reference.has_logprobs and other.has_logprobs
    for (a, top_a), (b, top_b) in zip(reference.logprobs or (), other.logprobs or (), strict=False) if both else ():
        same, read = _name(a) == _name(b), read + len(a.encode())
        # A server may leave out a token, or give several as one. The two lists are then for different places.
        shifted = not same and (not parted or shared >= read + len(b.encode()))
        whole = [_listed(a, top_a), _listed(b, top_b)]
        if shifted or not (top_a and top_b) or not (all(whole) or (same and not any(whole))):
            break
        divergences.append(kl_divergence(top_a, top_b))
        agreed += _name(top_a[0][0], False) == _name(top_b[0][0], False)
        if not same or (parted and not _name(a)):
            break
    return Gap(parted, tokens, tidy(np.mean(divergences)) if divergences else None, len(divergences), agreed)


def passed_over(answer: Answer) -> bool:
    """Whether some token was taken although another was plainly likelier, which temperature 0 never does."""
    return any(
        token == each and logprob < top[0][1] - TIE
        for token, top in answer.logprobs or ()
        if top and _name(token) and token != top[0][0]
        for each, logprob in top
    )


def doubt(answer: Answer) -> list[float]:
    """For each token, the chance that the model gave to all but its favourite."""
    return [1 - math.exp(min(0, top[0][1])) for _, top in answer.logprobs or () if top]


def _gamma_end(values: NDArray[np.float64], share: float, step: float = 0.0) -> float:
    n = len(values)
    widening = float(special.stdtrit(n - 1, ALPHA / 2) / special.ndtri(ALPHA / 2)) ** 2
    mean, variance = float(values.mean()) + step, widening * float(values.var(ddof=1)) / n + step**2
    if variance <= (mean * 1e-6) ** 2:
        return tidy(mean)
    return tidy(special.gammaincinv(mean**2 / variance, share) * variance / mean)


def mean_of(values: Sequence[float]) -> Estimate:
    """The mean of skewed values from 0 up, with Fay and Feuer's gamma interval.

    The upper end allows for one more prompt as far apart as the furthest. The lower end is also worked out with the
    largest values cut down, since a mean is no less for them, and their scatter alone would pull it towards 0.
    """
    ordered, n = np.sort(np.asarray(values, dtype=float)), len(values)
    if n < FEWEST_PROMPTS:
        return Estimate(tidy(ordered.mean()) if n else None, None, n)
    low = max(_gamma_end(np.minimum(ordered, ordered[cut]), ALPHA / 4) for cut in (-1, -2, n // 2))
    return Estimate(tidy(ordered.mean()), (low, _gamma_end(ordered, 1 - ALPHA / 2, ordered[-1] / n)), n)


def share_of(events: Sequence[int], trials: Sequence[int]) -> Estimate:
    """A share of tokens, given for each prompt. The exact interval is widened as far as the prompts differ."""
    n, total = len(trials), sum(trials)
    if not total:
        return Estimate(None, None, n)
    share = sum(events) / total
    scatter = sum((event - share * trial) ** 2 for event, trial in zip(events, trials, strict=True))
    worth = total / max(1.0, scatter / (total * share * (1 - share))) if 0 < share < 1 else total
    return Estimate(tidy(share), proportion_interval(share * worth, worth) if n >= FEWEST_PROMPTS else None, n)


def mean_kl(gaps: Sequence[Gap]) -> Estimate:
    return mean_of([each.kl for each in gaps if each.kl is not None])


def top_token_agreement(gaps: Sequence[Gap]) -> Estimate:
    compared = [each for each in gaps if each.compared]
    return share_of([each.agreed for each in compared], [each.compared for each in compared])


def parting_rate(gaps: Sequence[Gap]) -> Estimate:
    """The chance that two replies that were alike so far part at the next token."""
    return share_of([int(each.parted) for each in gaps], [each.tokens for each in gaps])


def same_text(gaps: Sequence[Gap]) -> Estimate:
    return share_of([int(not each.parted) for each in gaps], [1] * len(gaps))
