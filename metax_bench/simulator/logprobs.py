"""Made-up log-probabilities. They follow from the prompt, and each model strays from them by its own amount."""

import math
import random
from typing import Any

from metax_bench.simulator.settings import MODELS

RIVALS = [f" rival{number}" for number in range(1, 20)]


def made_up(model: str, prompt: str, place: int, token: str, candidates: int) -> dict[str, Any]:
    """An entry of the chat API's `logprobs.content`, in which `token` is the likeliest."""
    shared, own = random.Random(f"{place}/{prompt}"), random.Random(f"{model}/{place}/{prompt}")
    logits = [shared.gauss(0, 2) + own.gauss(0, MODELS[model].logit_noise) for _ in range(1 + len(RIVALS))]
    total = math.log(sum(map(math.exp, logits)))
    ranked = zip([token, *RIVALS], sorted(logits, reverse=True), strict=True)
    top = [{"token": text, "logprob": round(logit - total, 5)} for text, logit in ranked]
    return {**top[0], "top_logprobs": top[:candidates]}
