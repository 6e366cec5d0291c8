"""The limits that a level of load must meet, such as ttft_ms.p95=2000."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from metax_bench.analysis.apis import Replies
from metax_bench.errors import SettingsError

# What can be limited, and the column that is judged. Waits count from the scheduled time, not from the send.
JUDGED = {
    "ttft_ms": "scheduled_ttft_ms",
    "first_answer_ms": "scheduled_first_answer_ms",
    "total_ms": "scheduled_total_ms",
    "tpot_ms": "tpot_ms",
    "max_gap_ms": "max_gap_ms",
}
_NUMBER = r"(\d{1,12}(?:\.\d+)?)"
_ON_TIME = re.compile(rf"({'|'.join(JUDGED)})\.p([1-9]\d(?:\.\d\d?)?)<?={_NUMBER}", re.ASCII)
_ON_SUCCESS = re.compile(r"success_rate>?=(0?\.\d{0,3}[1-9]0*|1(?:\.0+)?)", re.ASCII)


class Slo(NamedTuple):
    """At least `share` of all calls must succeed, and if there is a `metric`, keep it within `most_ms`."""

    name: str
    share: float
    metric: str | None = None
    most_ms: float = 0.0

    @property
    def needs_every_chunk(self) -> bool:
        return self.metric in ("max_gap_ms", "first_answer_ms")

    def __str__(self) -> str:
        return f"{self.name} ≤ {self.most_ms:,.12g}" if self.metric else f"{self.name} ≥ {self.share:g}"


def _parse(text: str) -> Slo:
    plain = "".join(text.split()).lower()
    if match := _ON_TIME.fullmatch(plain):
        return Slo(f"{match[1]}.p{match[2]}", float(match[2]) / 100, match[1], float(match[3]))
    if match := _ON_SUCCESS.fullmatch(plain):
        return Slo("success_rate", float(match[1]))
    raise SettingsError(
        f"--limit is {text!r}. Write it like ttft_ms.p95=2000, in milliseconds and with one of {', '.join(JUDGED)}; "
        "or like success_rate=0.99."
    )


def parse_slos(texts: Iterable[str]) -> list[Slo]:
    limits = [_parse(text) for text in texts]
    names = [limit.name for limit in limits]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SettingsError(f"--limit gives {twice} twice. Keep one.")
    return limits


def refuse_unmeasurable(limits: Iterable[Slo], replies: Replies) -> None:
    if limit := next((limit for limit in limits if not replies.give(limit.name)), None):
        raise SettingsError(f"--limit {limit.name} needs streamed replies, and these come whole. Limit total_ms.")


def calls_needed(limits: Iterable[Slo]) -> int:
    """How many calls a level needs for an interval on its P95, and on the highest quantile among its limits."""
    from metax_bench.analysis.statistics import fewest_samples

    return fewest_samples(max([0.95, *(limit.share for limit in limits if limit.share < 1)]))
