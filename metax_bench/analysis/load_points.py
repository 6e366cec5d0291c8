"""What a suite that applies load tells a study, through its hook in `metax_bench.studies`."""

from typing import Literal, NamedTuple


class LoadPoint(NamedTuple):
    """One model at one level of load. `met` is None without limits, or if the level was cut short."""

    model: str
    shape: str  # the lengths of prompts and replies, such as 1024/256
    kind: Literal["users", "rate", "other"]
    load: float
    met: bool | None
    tokens_per_s: float | None
    user_tokens_per_s: float | None
    calls_per_s: float | None
    tokens_per_joule: float | None
    limits: str  # in symbols, which need no translation
    group: str | None = None  # of the level in its run, by which a lead is tested against the noise
