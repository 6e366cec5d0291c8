"""A metric for `run custom --metric mentions`: a pure function that scores one reply against the expected answer.

It returns a number from 0 to 1, a `bool`, `None` where it finds no answer in the reply, or `mb.Score(value, answer)` to
show what it read. It raises `ValueError` if the expected answer is unusable; every row is tried with an empty reply
before any call. For a rubric of your own, register a `mb.Judged(rubric, read)` instead.

Register it as `entry-points."metax_bench.metrics".mentions = "metax_mentions:mentions"`.
"""


def mentions(reply, expected):
    """The reply holds the expected text, in any letter case."""
    return expected.casefold() in reply.casefold()
