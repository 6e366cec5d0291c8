"""The names of a sweep's combinations."""

import itertools
import re

import pytest
from hypothesis import given, settings, strategies as st

from metax_bench.evidence.paths import portable_name
from metax_bench.study.combinations import named


def crossed(sweep, taken=()):
    return named("s", [dict(zip(sweep, each, strict=True)) for each in itertools.product(*sweep.values())], taken)


@pytest.mark.parametrize(
    ("sweep", "names"),
    [
        ({"np": ["1", "4"], "t": ["2"]}, "s-np1 s-np4"),
        (
            {"util": ["0.8", "0.85"], "ngl": ["-1", "0"]},
            "s-util0.8-ngl_minus1 s-util0.8-ngl0 s-util0.85-ngl_minus1 s-util0.85-ngl0",
        ),
        ({"m": ["/my models/Qwen3-32B-q4_0.gguf", "/my models/Qwen3-32B-q8_0.gguf"]}, "s-q4_0 s-q8_0"),
        ({"m": ["/a/千问 大/model.gguf", "/a/千问 小/model.gguf"]}, "s-大 s-小"),
        ({"m": ["Qwen/Qwen3-8B", "Qwen/Qwen3-32B"]}, "s-m8B s-m32B"),
        ({"eager": ["", "--enforce-eager"]}, "s-eager_none s-eager_enforce-eager"),
        ({"fa": ["on", "ON"]}, "s-fa.no1 s-fa.no2"),
        ({f"a_long_flag_{n}": ["1", "2"] for n in "abcd"}, " ".join(f"s-{n:02}" for n in range(1, 17))),
    ],
)
def test_a_name_says_what_sets_its_combination_apart(sweep, names):
    assert list(crossed(sweep)) == names.split()


def test_no_absolute_path_is_shown_and_no_other_targets_name_is_taken():
    found = crossed({"m": ["/home/me/a/x.gguf", r"C:\Users\me\b\x.gguf", "--lora=/home/me/c/x.gguf"]})
    assert [flags["m"] for flags in found.values()] == ["a/x.gguf", "b/x.gguf", "--lora=c/x.gguf"]
    assert list(crossed({"t": ["1", "2"]}, ["S-t1"])) == ["s-t1-2", "s-t2"]


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from(["a", "tp", "_"]), st.lists(st.text(), min_size=1, max_size=3, unique=True), min_size=1
    )
)
def test_any_values_give_distinct_names_that_a_folder_can_have(sweep):
    names = list(crossed(sweep))
    assert len({name.casefold() for name in names}) == len(list(itertools.product(*sweep.values())))
    assert all(re.fullmatch(r"\w[\w.-]{0,59}", name) and portable_name(name) == name for name in names)
