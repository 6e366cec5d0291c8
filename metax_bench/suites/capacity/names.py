"""The measurements of a capacity run, with their units. docs/capacity.md defines them."""

from collections.abc import Iterable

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
}


OF_A_TURN = ("ttft_ms.p50", "ttft_ms.p95", "prompt_tokens.p50", "cached_share")


def turn_names(turns: int) -> list[str]:
    """What each turn's names begin with. Single calls have none."""
    return [f"turn_{number}" for number in range(1, turns + 1)] if turns > 1 else []


def measurement_names(limits: Iterable[Slo], turns: int = 1) -> list[str]:
    judged = [f"within.{limit.name}" for limit in limits]
    names = [
        *("success_rate", "achieved_load", "knee", "peak_tokens_per_s", *OF_A_LEVEL),
        *(f"{metric}.{part}" for metric in DISTRIBUTIONS for part in PARTS),
        *(f"{turn}.{name}" for turn in turn_names(turns) for name in OF_A_TURN),
        *([*judged, "limits_met", "max_load"] if judged else []),
    ]
    return [f"capacity.{name}" for name in names]
