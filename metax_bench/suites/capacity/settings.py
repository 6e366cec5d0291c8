"""The capacity suite's settings, and the combinations of them that make no sense."""

import dataclasses
from pathlib import Path
from typing import Literal

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.suites.capacity.attempts import Axis
from metax_bench.suites.capacity.shapes import limits_of, parse_shapes, shapes_of
from metax_bench.suites.capacity.slos import Slo

INPUT_TOKENS, MAX_TOKENS = 256, 128


@dataclasses.dataclass(kw_only=True)
class CapacitySettings(Options):
    concurrency: tuple[int, ...] = option(
        (),
        "Users at once, for each level: 1,4,16,32,64 by default. With --rate or --trace, the most in flight.",
        least=1,
    )
    rate: tuple[float, ...] = option((), "Calls a second, for each level, whatever the server does.", least=0.001)
    arrivals: Literal["poisson", "constant"] = option("poisson", "How the calls of --rate are spaced.")
    runs: int | None = option(None, "Calls a level; by default 60, or more for a high load or a P99.", least=1)
    duration: float | None = option(None, "Seconds a level. With it, --runs is a cap.", least=0.01)
    ramp: float = option(0.0, "Seconds in which the load climbs to each level. They are not measured.", least=0.0)
    limits: tuple[str, ...] = option(
        (),
        "Such as ttft_ms.p95=2000, tpot_ms.p95=50 or success_rate=0.99; repeat it for several. "
        "4096/256:ttft_ms.p95=5000 is for one of --shapes.",
        flag="--limit",
    )
    search: bool = option(False, "Find the highest load that meets the limits, between two levels (default: 1,256).")

    shapes: tuple[str, ...] = option((), "Input/output lengths, such as 128/128,1024/256. Each gets every level.")
    input_tokens: int | None = option(
        None, f"The length of each generated prompt, as the server counts it: {INPUT_TOKENS} by default.", least=1
    )
    max_tokens: int | None = option(None, f"The cap on each reply: {MAX_TOKENS} by default.", least=1)
    ignore_eos: bool = option(False, "Ask vLLM, SGLang or llama.cpp to fill --max-tokens exactly.")
    text: Literal["zh", "en", "mixed"] = option("zh", "The language of the generated prompts.")
    shared_prefix: float = option(0.0, "The share, 0 to 1, of a generated prompt that all have in common.", least=0.0)
    turns: int = option(1, "Turns in a conversation. --runs and --rate then count conversations.", least=1)
    prompts: Path | None = option(None, "Your own prompts: text, CSV, .xlsx or JSONL.")
    trace: Path | None = option(None, "A CSV or JSONL file of timestamped calls to replay.")
    speed: tuple[float, ...] = option((), "How many times faster to replay --trace, for each level.", least=0.001)
    cache: Literal["cold", "warm"] = option("cold", "cold starts each prompt with a nonce; warm sends it unchanged.")
    seed: int = option(0, "Seeds the prompts and the arrivals.")

    workers: int | None = option(None, "Spread the load over this many Dask worker processes.", least=1)
    scheduler: str | None = option(None, "The address of a Dask scheduler whose workers make the load.")

    def __post_init__(self) -> None:
        self.shapes = parse_shapes(self.shapes)
        super().__post_init__()
        if not self.shapes:
            self.input_tokens, self.max_tokens = self.input_tokens or INPUT_TOKENS, self.max_tokens or MAX_TOKENS
        if fault := next((message for message, wrong in self._faults().items() if wrong), None):
            raise SettingsError(fault)

    @property
    def axis(self) -> Axis:
        return "speed" if self.trace else "rate" if self.rate else "concurrency"

    def limits_for(self, shape: str | None) -> list[Slo]:
        return limits_of(vars(self), shape)

    def _faults(self) -> dict[str, object]:
        closed, given = self.axis == "concurrency", getattr(self, self.axis)
        unlimited = [shape for shape in shapes_of(vars(self)) if not self.limits_for(shape)]
        return {
            "--shapes gives the lengths. Leave out --input-tokens and --max-tokens.": (
                self.shapes and (self.input_tokens or self.max_tokens)
            ),
            "--shapes is for generated prompts, and --prompts and --trace have their own lengths. Leave one out.": (
                self.shapes and (self.prompts or self.trace)
            ),
            "--trace has its own times and prompts. Leave out --rate, --ramp and --prompts.": (
                self.trace and (self.rate or self.ramp or self.prompts)
            ),
            "--speed says how fast to replay a trace. Name one with --trace.": self.speed and not self.trace,
            "With --rate or --trace, --concurrency caps the calls in flight. Give it one value.": (
                not closed and len(self.concurrency) > 1
            ),
            "--search needs something to meet, such as --limit ttft_ms.p95=2000.": self.search and not self.limits,
            f"--search needs a limit for every shape, and {', '.join(map(str, unlimited))} has none.": (
                self.search and unlimited
            ),
            f"--search needs a range. Give its two ends, as in --{self.axis} 1,64.": (
                self.search and len(set(given)) != 2 and (given or not closed)
            ),
            f"--runs {self.runs} is too few to keep {max(given, default=0)} calls in flight. Raise it.": (
                closed and self.runs and self.runs < max(given, default=0)
            ),
            f"--shared-prefix is {self.shared_prefix:g}. Give a share between 0 and 1.": self.shared_prefix > 1,
            "--shared-prefix is for generated prompts. To let your own share theirs, use --cache warm.": (
                self.shared_prefix and self.prompts
            ),
        }
