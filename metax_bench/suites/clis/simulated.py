"""The simulator's answer to a classification prompt: well formed, and a guess."""

import json
import re
import zlib

_CASE = re.compile(r'"label": \{"enum": \[(.*)\]\}\}.*\n\n<text>\n((?s:.*))\n</text>')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def reply(model: str, prompt: str) -> str | None:
    """The label follows from the text alone, so whatever a client wraps around the prompt does not change it."""
    if not (case := _CASE.search(prompt)) or not (labels := _STRING.findall(case[1])):
        return None
    return f'{{"label": {labels[zlib.crc32(json.dumps(case[2]).encode()) % len(labels)]}}}'
