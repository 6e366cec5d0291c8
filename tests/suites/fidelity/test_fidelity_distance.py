"""The distance between two replies, and its intervals."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from metax_bench.client.dialects.completions import body
from metax_bench.client.dialects.logprobs import read_logprobs
from metax_bench.suites.fidelity.distance import Answer, Estimate, gap, kl_divergence, mean_of, passed_over, share_of
from metax_bench.suites.fidelity.prompts import MOST_PROMPTS, built_in
from metax_bench.suites.fidelity.verdict import prompts_needed


def top(**shares):
    return [(token, math.log(share)) for token, share in shares.items()]


def answer(*steps, text=None):
    return Answer(text=text or "".join(token for token, _ in steps), logprobs=list(steps), tokens=len(steps))


def test_kl_is_the_textbook_one_with_a_bucket_for_the_rest():
    expected = 0.6 * math.log(0.6 / 0.4) + 0.3 * math.log(0.3 / 0.35) + 0.1 * math.log(0.1 / 0.25)
    assert kl_divergence(top(a=0.6, b=0.3), top(a=0.4, b=0.35)) == pytest.approx(expected, rel=1e-3)


def test_lists_that_share_no_token_are_far_apart():
    assert kl_divergence(top(a=0.9, b=0.05), top(c=0.9, d=0.05)) > 2


def test_a_swap_at_the_end_of_the_list_and_a_shorter_list_are_no_difference():
    assert kl_divergence(top(a=0.7, b=0.05), top(a=0.7, c=0.05)) < 1e-9
    assert kl_divergence(top(a=0.7, b=0.1, c=0.05), top(a=0.7, b=0.1)) < 1e-9


def test_engines_may_spell_markers_and_broken_characters_differently():
    one = [("a", -1.0), ("<|im_end|>", -2.0), ("\\xe4", -2.5), ("\\xe5", -3.0)]
    other = [("a", -1.0), ("", -2.0), ("\ufffd", -2.5), ("\ufffd", -3.0)]
    assert kl_divergence(one, other) < 1e-9


TOPS = st.lists(st.tuples(st.text("abc\ufffd", max_size=2), st.floats(-1e4, 1)), min_size=1, max_size=6)


@given(TOPS, TOPS)
def test_kl_is_finite_and_zero_for_a_list_itself(one, other):
    assert 0 <= kl_divergence(one, other) < math.inf
    assert kl_divergence(one, one) == 0


def test_replies_are_compared_up_to_the_token_at_which_they_part():
    same = "a", top(a=0.9, z=0.05)
    one = answer(same, ("b", top(b=0.5, c=0.4)), ("x", top(x=0.99, y=0.001)))
    other = answer(same, ("c", top(c=0.5, b=0.4)), ("y", top(y=0.99, x=0.001)))
    found = gap(one, other)
    assert (found.parted, found.tokens, found.compared, found.agreed) == (True, 2, 2, 1)
    assert found.kl == pytest.approx(0.1 * math.log(0.5 / 0.4) / 2)


def test_a_token_that_one_server_leaves_out_is_no_difference():
    steps = ("Okay", top(Okay=0.6, So=0.3)), (", the user", [(", the user", -0.1), (".", -3.0)])
    found = gap(answer(("<think>", [("<think>", 0.0), ("x", -20.0)]), *steps, text="Okay, the user"), answer(*steps))
    assert (found.parted, found.kl) == (False, None)


def test_a_character_given_as_its_last_byte_is_compared_only_with_the_same_character():
    one, other = (
        answer((letter, [(byte, -0.01), ("\\xb8", -5.0)])) for letter, byte in (("渡", "\\xa1"), ("我", "\\x91"))
    )
    assert (gap(one, other).kl, gap(one, one).kl) == (None, 0)


def test_log_probabilities_taken_after_the_temperature_are_not_used():
    assert not answer(("a", [("a", 0.0), ("b", -9999.0)])).has_logprobs


def test_a_tie_is_not_taken_for_sampling():
    assert not passed_over(answer(("b", top(a=0.4, b=0.399))))
    assert passed_over(answer(("b", top(a=0.6, b=0.3))))


@pytest.mark.parametrize(("n", "sigma"), [(6, 0.3), (6, 1), (20, 0.3), (20, 1), (120, 1.5)])
def test_the_interval_of_a_skewed_mean_holds(n, sigma):
    draws = np.random.default_rng(0).lognormal(-(sigma**2) / 2, sigma, (400, n))
    low, high = np.array([mean_of(row).ci for row in draws]).T
    assert np.mean(low > 1) <= 0.035
    assert np.mean((low <= 1) & (high >= 1)) >= 0.93


def test_one_far_prompt_neither_accuses_nor_excuses():
    assert not mean_of([1e-5] * 119 + [1.0]).beyond(0.001)
    assert mean_of([0.05, 0.06, 0.04, 0.05, 0.07, 9.0]).beyond(0.01)


def test_a_share_is_less_sure_where_prompts_differ():
    even, uneven = share_of([4] * 20, [8] * 20), share_of([0, 8] * 10, [8] * 20)
    assert even.value == uneven.value == 0.5
    assert uneven.ci[0] < 0.3 < 0.4 < even.ci[0]


def test_the_prompts_that_are_said_to_be_needed_are_enough():
    values = np.random.default_rng(1).lognormal(-7.7, 1, 12).tolist()
    assert not mean_of(values).within(0.001)
    assert mean_of(values * math.ceil(prompts_needed(mean_of(values), 0.001) / 12)).within(0.001)
    assert prompts_needed(Estimate(0.000999, (0.0005, 0.002), 120), 0.001) is None


def test_the_built_in_prompts_are_seeded_and_never_repeat():
    prompts = built_in(MOST_PROMPTS, 0, 50)
    assert len({prompt.text for prompt in prompts}) == MOST_PROMPTS
    assert prompts[:30] == built_in(30, 0, 50) != built_in(30, 1, 50)
    assert {prompt.group for prompt in built_in(30, 0, 0)} == {"zh", "en", "code"}


def test_both_apis_give_log_probabilities_in_one_form():
    rivals = [
        {"token": "", "bytes": [228], "logprob": -2},
        {"token": "a", "logprob": -1},
        {"token": "z", "logprob": None},
    ]
    chat = {"content": [{"token": "a", "logprob": -1, "top_logprobs": rivals}]}
    assert read_logprobs([chat]) == [("a", [("a", -1), ("\\xe4", -2)])]
    assert read_logprobs([{"tokens": ["a"], "top_logprobs": [{"b": -2, "a": -1}]}]) == [("a", [("a", -1), ("b", -2)])]
    assert read_logprobs([[0.5]]) == read_logprobs([{"content": [{"bytes": [999]}]}]) == []
    assert body({"messages": [{"content": "x"}], "logprobs": True, "top_logprobs": 5}) == {"prompt": "x", "logprobs": 5}
