"""The latency suite: one prompt, asked again and again of each model in turn."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from metax_bench.analysis.apis import Replies
from metax_bench.client.request import Request, new_nonce
from metax_bench.config.options import option
from metax_bench.evidence.plan import Block
from metax_bench.evidence.summary import DISTRIBUTION_PARTS
from metax_bench.suites.base import Suite, Work

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
    from metax_bench.load.job import Job

# It asks for more than fits in the default cap, so that replies come out equally long.
PROMPT = "请写一篇不少于八百字的科普文章，向没有技术背景的读者解释：大语言模型为什么要用 GPU 来推理，回答的快慢又取决于哪些因素。"


@dataclasses.dataclass(kw_only=True)
class Latency(Suite):
    """Time to first token, speed and total time of one or more models."""

    name = evaluator = "latency"
    needs_text = False
    sample_settings = ("runs", "warmup")

    runs: int = option(10, "Measured calls for each model.", least=1)
    prompt: str = option("", "The prompt; by default, a built-in Chinese one.")
    max_tokens: int = option(256, "The cap on each reply.", least=1)
    concurrency: int = option(1, "Calls in flight at once.", least=1)
    warmup: int = option(0, "Calls for each model that come first and are not measured.", least=0)
    cache: Literal["cold", "warm"] = option("cold", "cold starts each prompt with a nonce; warm sends it unchanged.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.prompt = self.prompt or PROMPT

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        from metax_bench.client.group import ClientGroup
        from metax_bench.load.budget import most_tokens

        request = self._request(models[0], "measure", 0)
        request.body()
        asked = [each.target.options for each in ClientGroup.of(client).clients.values()] if client else []
        replies = [Replies.under(each.api, each.of_body) for each in asked] or [Replies()]
        metrics = dict.fromkeys(metric for each in replies for metric in each.metrics)
        names = [f"latency.{metric}.{part}" for metric in metrics for part in DISTRIBUTION_PARTS]
        return Work(
            blocks=[
                Block(model=model, phase=phase, count=count) for phase, count in self._phases() for model in models
            ],
            measurements=["latency.success_rate", *names],
            data_sha256=request.prompt_sha256(),
            unmodified=self.prompt == PROMPT and self.cache == "cold",
            tokens_per_call=most_tokens(request),
            streams=min(self.concurrency, max(self.runs, self.warmup) * len(models)),
        )

    def run(self, job: "Job") -> None:
        from metax_bench.load.closed import closed_loop

        for phase, count in self._phases():
            job.wait(closed_loop(job, self._interleaved(job.plan.models, phase, count), self.concurrency))

    def _phases(self) -> list[tuple[str, int]]:
        return [(phase, count) for phase, count in (("warmup", self.warmup), ("measure", self.runs)) if count]

    def _interleaved(self, models: list[str], phase: str, count: int) -> Iterator[Request]:
        """Each round asks every model once, and starts one further along, so that drift and order hit all alike."""
        for index in range(count):
            for place in range(len(models)):
                yield self._request(models[(index + place) % len(models)], phase, index)

    def _request(self, model: str, phase: str, index: int) -> Request:
        return Request(
            model=model,
            messages=[{"role": "user", "content": self.prompt}],
            parameters={"max_tokens": self.max_tokens},
            nonce=new_nonce() if self.cache == "cold" else None,
            item=str(index),
            phase=phase,
        )
