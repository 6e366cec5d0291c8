"""The simulator's answer to a classification prompt: well formed, and a guess."""

import json
import re
import zlib

from metax_bench.simulator.replies import ChatRequest, Script, filler
from metax_bench.simulator.settings import MODELS

_CASE = re.compile(r'"label": \{"enum": \[(.*)\]\}\}.*\n\n<text>\n((?s:.*))\n</text>')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def guess(ask: ChatRequest) -> Script | None:
    """The label follows from the text alone, so whatever a client wraps around the prompt does not change it."""
    if not (case := _CASE.search(ask.text())) or not (labels := _STRING.findall(case[1])):
        return None
    label = labels[zlib.crc32(json.dumps(case[2]).encode()) % len(labels)]
    return Script(content=f'{{"label": {label}}}', reasoning=filler(MODELS[ask.model].reasoning_tokens, False))
