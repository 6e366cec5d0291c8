"""The simulator's models, and what can be set of it."""

import dataclasses

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError

FAULTS = ("http_429", "http_500", "stream_error", "truncate", "empty", "stall", "buffer", "no_usage", "other_model")


@dataclasses.dataclass(frozen=True)
class Model:
    ttft_ms: float
    prefill_ms_per_token: float
    tpot_ms: float
    answer_tokens: int = 128
    reasoning_tokens: int = 0
    logit_noise: float = 0.0


MODELS = {
    "sim-fast": Model(ttft_ms=40, prefill_ms_per_token=0.05, tpot_ms=2),
    "sim-large": Model(ttft_ms=120, prefill_ms_per_token=0.2, tpot_ms=5, logit_noise=0.15),
    "sim-reasoning": Model(ttft_ms=80, prefill_ms_per_token=0.1, tpot_ms=3.5, answer_tokens=80, reasoning_tokens=48),
}


@dataclasses.dataclass(kw_only=True)
class SimSettings(Options):
    port: int = option(0, "The port on 127.0.0.1; 0 picks a free one.", least=0)
    seed: int = option(0, "Seeds the jitter and the faults.")
    jitter: float = option(0.12, "The spread (sigma) of each call's log-normal delays.", least=0.0)
    slowdown: float = option(0.03, "How much each further stream in flight slows all of them.", least=0.0)
    time_scale: float = option(1.0, "Multiplies every delay; 0 answers at once.", least=0.0)
    faults: str = option("", f"Shares of calls that go wrong, as http_500=0.1,buffer=1. Kinds: {', '.join(FAULTS)}.")
    no_role_chunk: bool = option(False, "Open no chat stream with an empty chunk, which some tools take for a token.")
    record_chunks: bool = option(False, "Keep the time of every chunk in /truth.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fault_shares()

    def fault_shares(self) -> dict[str, float]:
        try:
            pairs = (fault.partition("=") for fault in self.faults.split(",") if fault.strip())
            shares = {kind.strip(): float(share or 1) for kind, _, share in pairs}
            if all(kind in FAULTS and 0 <= share <= 1 for kind, share in shares.items()):
                return shares
        except ValueError:
            pass
        raise SettingsError(f"The faults {self.faults!r} are not KIND=SHARE, with 0 to 1 of: {', '.join(FAULTS)}.")
