"""The measurements of a capacity run, with their units. docs/capacity.md defines them."""

from collections.abc import Iterable

from metax_bench.analysis.apis import Replies
from metax_bench.suites.capacity.slos import Slo

LOAD_UNITS = {"concurrency": "users", "rate": "arrivals/s", "speed": "× trace"}
PARTS = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1.0}
DISTRIBUTIONS = {
    "scheduled_ttft_ms": "ms",
    "scheduled_total_ms": "ms",
    "ttft_ms": "ms",
    "total_ms": "ms",
    "tpot_ms": "ms",
    "max_gap_ms": "ms",
    "decode_tokens_per_s": "tokens/s",
    "prompt_tokens": "tokens",
    "output_tokens": "tokens",
    "queue_ms": "ms",
    "lag_ms": "ms",
}
OF_A_LEVEL = {
    "in_flight": "calls",
    "window_s": "s",
    "calls_per_s": "calls/s",
    "inputs_per_s": "inputs/s",
    "input_tokens_per_s": "tokens/s",
    "output_tokens_per_s": "tokens/s",
    "good_calls_per_s": "calls/s",
    "good_tokens_per_s": "tokens/s",
    "scheduled_total_ms.mean": "ms",
    "total_ms.mean": "ms",
    "cached_share": "share",
    "total_tokens_per_s": "tokens/s",
}
ALSO_MEAN_AND_P90 = ("scheduled_ttft_ms", "ttft_ms", "tpot_ms")
GAP_PARTS = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}
OF_AN_INTERVAL = ("scheduled_ttft_ms.p50", "scheduled_ttft_ms.p95", "tpot_ms.p50", "scheduled_total_ms.p95")
_NEEDS = {"chunk_gap_ms": "max_gap_ms", "total_tokens_per_s": "output_tokens_per_s"}

OF_A_TURN = ("ttft_ms.p50", "ttft_ms.p95", "prompt_tokens.p50", "cached_share")


def given(replies: Replies, name: str) -> bool:
    """Whether an API can give a measurement."""
    return replies.give(".".join(_NEEDS.get(part, part) for part in name.split(".")))


def turn_names(turns: int) -> list[str]:
    """What each turn's names begin with. Single calls have none."""
    return [f"turn_{number}" for number in range(1, turns + 1)] if turns > 1 else []


def measurement_names(limits: Iterable[Slo], turns: int = 1, soak: bool = False) -> list[str]:
    judged = list(dict.fromkeys(f"within.{limit.name}" for limit in limits))
    names = [
        *("success_rate", "achieved_load", "knee", "peak_tokens_per_s", *OF_A_LEVEL),
        *(f"{metric}.{part}" for metric in DISTRIBUTIONS for part in PARTS),
        *(f"{metric}.{part}" for metric in ALSO_MEAN_AND_P90 for part in ("mean", "p90")),
        *(f"chunk_gap_ms.{part}" for part in ("mean", *GAP_PARTS)),
        *(["outage_s"] if soak else []),
        *(f"{turn}.{name}" for turn in turn_names(turns) for name in OF_A_TURN),
        *([*judged, "limits_met", "max_load"] if judged else []),
    ]
    return [f"capacity.{name}" for name in names]
