"""A setting gets its type in one place, however it came."""

from pathlib import Path

import numpy as np
import pytest

import metax_bench as mb


@pytest.mark.parametrize("given", ["1,2", "[1, 2]", [1, 2], ("1", "2"), np.array([1, 2]), range(1, 3), ["1,2"]])
def test_a_list_of_numbers_in_any_spelling(given):
    assert mb.Capacity(concurrency=given).concurrency == (1, 2)


def test_text_numbers_paths_and_blanks():
    options = mb.RunOptions(out="run", prices="", budget="2", models="a,b", target={"a": "sim"}, label=7)
    assert (options.out, options.prices, options.budget) == (Path("run"), None, 2.0)
    assert (options.models, options.target, options.label) == (("a,b",), ("a=sim",), "7")


@pytest.mark.parametrize("given", [0, -1, 1.5, "many", True, None, [3]])
def test_what_cannot_have_the_type_is_refused_by_name(given):
    with pytest.raises(mb.SettingsError, match=r"--runs is .* Give a whole number of at least 1"):
        mb.Latency(runs=given)
