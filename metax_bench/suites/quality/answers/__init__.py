"""Reading a number or a letter out of what a chat model writes. None means that no one answer can be told.

Every repeat in these patterns is bounded or cannot overlap another, and each look around a match has a fixed reach, so
that a model stuck in a loop is read in linear time.
"""

from metax_bench.suites.quality.answers.letters import read_letter
from metax_bench.suites.quality.answers.numbers import read_number
from metax_bench.suites.quality.answers.numerals import whole_number
from metax_bench.suites.quality.answers.options import option_digests
from metax_bench.suites.quality.answers.prose import NEW_QUESTION, narrow

__all__ = ["NEW_QUESTION", "narrow", "option_digests", "read_letter", "read_number", "whole_number"]
