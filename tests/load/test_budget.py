"""Whatever a server reports, a cost is never negative and a budget is never thought to be larger than it is."""

import math
import types

import msgspec
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from metax_bench.analysis.cost import call_costs
from metax_bench.client.request import Request
from metax_bench.client.usage import tokens
from metax_bench.errors import SettingsError
from metax_bench.evidence.counts import Counted
from metax_bench.evidence.plan import Block
from metax_bench.evidence.prices import Price
from metax_bench.evidence.record import Record
from metax_bench.load.budget import Budget, check_budget, most_cost, most_cost_of, most_tokens
from metax_bench.verify.accounting import _contradiction

PRICE = Price(currency="CNY", date="2026-01-31", source="A test", input=2, output=8, cache_read=0.5, cache_write=3)
MOST = PRICE.most(300, 256)
NAMES = """prompt_tokens completion_tokens total_tokens input_tokens output_tokens reasoning_tokens cached_tokens
cache_read_input_tokens cache_creation_input_tokens"""
COUNTS = st.sampled_from([0, 0, 10, 20, 30, 30.0, 2000, -1, 2**60, 1.5, "7", None, True, [], math.inf])


def plan(bound=(300, 256), price=PRICE):
    work = [Block(model="m", count=1)]
    return types.SimpleNamespace(prices={"m": price}, tokens_per_call=bound, work=work, endpoints={})


def line(usage, input_only=False):
    count = tokens(usage, input_only)
    counts = {f"{name}_tokens": value for name, value in count._asdict().items()}
    streamed = {} if input_only else {"chunks": 1, "ttft_ms": 1.0, "last_token_ms": 1.0}
    outcome = {"ok": True, "http_status": 200, "total_ms": 2.0, "most_cost": MOST}
    return Record(id="", timestamp="", model="m", endpoint="", usage=usage, **counts, **streamed, **outcome)


def spent_on(record):
    budget = Budget(plan(), 1)
    budget.charge(record)
    return 1 - budget.left


def cost_of(record):
    return call_costs(pd.DataFrame([{name: getattr(record, name) for name in Counted._fields}], dtype=float), PRICE)[0]


@given(st.dictionaries(st.sampled_from(NAMES.split()), COUNTS))
def test_any_usage_is_charged_at_its_cost_or_at_the_most(usage):
    record = line(usage)
    cost, spent = cost_of(record), spent_on(record)
    assert spent >= MOST - 1e-12 if math.isnan(cost) else cost > 0 and spent == pytest.approx(cost)
    assert _contradiction(record) is None


@given(*[st.integers(0, 500)] * 5, st.booleans())
def test_honest_usage_has_its_exact_cost(plain, read, written, answer, reasoning, apart):
    prompt, output = 1 + plain + read + written, 1 + answer + reasoning
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": output - reasoning if apart else output,
        "total_tokens": prompt + output,
        "reasoning_tokens": reasoning,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
    }
    exact = ((1 + plain) * 2 + read * 0.5 + written * 3 + output * 8) / 1e6
    assert (cost_of(line(usage)), spent_on(line(usage))) == pytest.approx((exact, exact))
    assert exact <= PRICE.most(prompt, output) + 1e-12


@pytest.mark.parametrize("name", ["prompt_tokens", "total_tokens"])
def test_embeddings_cost_their_input(name):
    assert cost_of(line({name: 500}, input_only=True)) == 0.001


def test_the_running_count_of_a_broken_reply_is_not_believed():
    broken = msgspec.structs.replace(line({"prompt_tokens": 10, "completion_tokens": 1}), ok=False)
    assert spent_on(broken) == pytest.approx(MOST)


def test_a_server_that_ignored_a_cap_is_expected_to_again():
    budget = Budget(plan(), 0.03)
    budget.charge(line({"prompt_tokens": 10, "completion_tokens": 2000}))
    assert budget.affords(MOST) and not budget.affords(budget.to_set_aside("m", MOST))


def test_an_image_has_no_bound_but_a_price_a_call():
    image = [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]
    request = Request(model="m", messages=[{"role": "user", "content": image}], parameters={"max_tokens": 9})
    assert most_cost_of(request, PRICE) is None and most_cost(plan(most_tokens(request))) is None
    with pytest.raises(SettingsError, match="an image"):
        check_budget(plan(most_tokens(request)))
    by_call = Price(currency="CNY", date="2026-01-31", source="A test", per_call=1)
    assert most_cost(plan(most_tokens(request), by_call)) == {"CNY": 1}
