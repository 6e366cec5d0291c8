"""MetaX Copilot's settings."""

import dataclasses
from pathlib import Path
from typing import Literal

from metax_bench.config.options import Options, option


@dataclasses.dataclass(kw_only=True)
class CopilotOptions(Options):
    target: str | None = option(None, "gitee, sim, a base URL or a YAML file. Default: METAX_TARGET, else gitee.")
    yes: bool = option(False, "Agree to a target's `up`, or to launch what METAX_TARGET names.")
    model: str = option("", "The model that the agent thinks with. Default: the target's.")
    protocol: Literal["auto", "native", "text"] = option(
        "auto", "How the model calls tools. auto turns to text if the server refuses native tool calls."
    )
    max_steps: int = option(8, "Replies of the model in one turn.", least=1)
    max_calls: int = option(60, "Paid calls in one turn: the agent's own and its tools'.", least=1)
    max_tokens: int = option(2048, "The cap on each reply of the model.", least=1)
    temperature: float | None = option(None, "For the model's replies. Default: the server's.", least=0.0)
    context: int = option(16_000, "Tokens of conversation that the model is sent, at most.", least=1500)
    language: Literal["en", "zh"] | None = option(
        None, "For messages and reports. Default: the question's.", flag="--lang"
    )
    out: Path | None = option(None, "The conversation's folder. Default: a new one under reports/.")
    transcript: Path | None = option(None, "Also write the transcript to this new Markdown file.")
