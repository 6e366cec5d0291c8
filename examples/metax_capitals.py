"""A scored benchmark: one file, and one entry point in `metax_bench.suites`.

A subclass of `mb.Scored` says how to load its items and how to score a reply. Sampling, retries, the answer key, the
report and comparison come with it.
"""

import dataclasses
import hashlib

import metax_bench as mb

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima"}


@dataclasses.dataclass(kw_only=True)
class Capitals(mb.Scored):
    """Whether a model knows three capitals."""

    name = "capitals"
    title = "Capitals", "首都"
    rule = "A reply is right if it names the city.", "回复中出现该城市即为正确。"

    def load(self, stand_in):
        items = [
            mb.Item(land, [{"role": "user", "content": f"What is the capital of {land}?"}], {"expected": city})
            for land, city in CAPITALS.items()
        ]
        digest = hashlib.sha256(repr(CAPITALS).encode()).hexdigest()
        return mb.Items(items=items, sha256=digest, origin="own", published=False, scaffold={}, scores=["accuracy"])

    @classmethod
    def score(cls, reply, expected):
        return expected in reply
