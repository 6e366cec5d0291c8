"""What a recording's calls, observations and measurements are called."""

import msgspec

from metax_bench.evidence.summary import CALL_METRICS, DISTRIBUTION_PARTS

RECORD = "record"
AGENT_PHASE = "agent"  # Copilot's own calls, which no report of the log takes for a measurement
PROGRAM = "program"  # the observation
MOST_CALLS = 1_000_000
CAP_UNDER_BUDGET = 4096  # tokens of a reply

TOTALS = {"input_tokens": "prompt_tokens", "output_tokens": "output_tokens"}  # each with the column that it sums
MEASUREMENTS = [
    f"{RECORD}.calls",
    f"{RECORD}.success_rate",
    *(f"{RECORD}.{name}.total" for name in TOTALS),
    *(f"{RECORD}.{metric}.{part}" for metric in CALL_METRICS for part in DISTRIBUTION_PARTS),
]


class ProgramEnd(msgspec.Struct, kw_only=True):
    """`observations/program.json`."""

    exit_code: int
    refused: dict[str, int] = {}  # the requests that were not forwarded, counted by reason
    capped: int = 0  # the requests that were given a cap on their reply
