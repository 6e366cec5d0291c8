"""Which metrics a target's API can give. The others are absent from its results, not null."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import CALL_METRICS

if TYPE_CHECKING:
    import pandas as pd

INPUT_ONLY = ("embeddings", "rerank")
INPUT_METRICS = {"inputs_per_s": "inputs/s", "input_tokens_per_s": "tokens/s"}  # of a call to one of those
_STREAMED = {"ttft_ms", "scheduled_ttft_ms", "first_answer_ms", "tpot_ms", "decode_tokens_per_s", "max_gap_ms"}
_WRITTEN = {"output_tokens", "e2e_tokens_per_s", "output_tokens_per_s", "good_tokens_per_s", "peak_tokens_per_s"}


class Replies(NamedTuple):
    """Whether they hold text, whether it comes piece by piece, and how many inputs each answers."""

    written: bool = True
    streamed: bool = True
    batch: int = 1

    @classmethod
    def under(cls, api: str | None, options: Mapping[str, Any]) -> "Replies":
        written = api not in INPUT_ONLY
        whole = options.get("no_stream") or not (options.get("extra_body") or {}).get("stream", True)
        return cls(written, written and not whole, options.get("batch") or 1)

    @classmethod
    def of(cls, plan: Plan, model: str) -> "Replies":
        endpoint = plan.endpoints.get(plan.split(model)[1], plan.target)
        return cls.under(endpoint.api, endpoint.request)

    def give(self, name: str) -> bool:
        """Of a metric, or of a measurement that is named for one."""
        lacking = {"inputs_per_s"} if self.written else _WRITTEN
        return (lacking if self.streamed else lacking | _STREAMED).isdisjoint(name.split("."))

    @property
    def metrics(self) -> dict[str, str]:
        """Those of one call, with their units."""
        every = CALL_METRICS if self.written else INPUT_METRICS | CALL_METRICS
        return {metric: unit for metric, unit in every.items() if self.give(metric)}

    def with_input_rates(self, calls: "pd.DataFrame") -> "pd.DataFrame":
        if self.written:
            return calls
        seconds = calls.total_ms.where(calls.total_ms > 0) / 1e3
        return calls.assign(inputs_per_s=self.batch / seconds, input_tokens_per_s=calls.prompt_tokens / seconds)
