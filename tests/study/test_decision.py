"""Sizing and the recommendation, from levels that are given."""

import pytest
from hypothesis import given, strategies as st

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Measurement
from metax_bench.study.changes import Change
from metax_bench.study.decision import Facts, decide
from metax_bench.study.plan import Need
from metax_bench.study.sizing import Sizing

USERS = Need(users=500)


def sized(model, holds, price=16, case="s", loads=(1, 4, 16, 17, 64, 65), need=USERS, cards=4, tokens=50):
    points = [
        LoadPoint(model, case, "users", n, n <= holds, tokens * min(n, holds), tokens, n / 2, None, "≤") for n in loads
    ]
    return Sizing(model, case, points, Hardware(cards=cards, price_per_hour=price, currency="CNY"), need)


def changed(model, name, low, high, unit="share"):
    measurement = Measurement(name=name, model=model, group="b", value=(low + high) / 2, unit=unit, n=9, ci=(low, high))
    return Change(model, "b", name, measurement)


def outcome(*sizings, changes=(), barred=(), gated=()):
    decision = decide(Facts({"a": "a", "b": "b"}, sizings, changes, {"b": "a"}, {*barred}, {*gated}, bool(sizings)))
    return decision.recommended or [flag.params["case"] for flag in decision.open]


def test_the_figures_of_a_known_server():
    figures = {each.name.removeprefix("study."): each.value for each in sized("a", 16).measurements()}
    assert (figures["max_load"], figures["replicas"], figures["cards_needed"]) == (16, 32, 128)
    assert (figures["cost_per_hour"], figures["tokens_per_s_per_card"]) == (512, 200)
    assert figures["cost_per_million_tokens"] == pytest.approx(16 / (800 * 3600) * 1e6)
    by_rate = sized("a", 16, need=Need(rate=16))
    assert by_rate.figures(by_rate.best)["replicas"] == 2


@given(st.integers(1, 70), st.integers(1, 10_000), st.integers(1, 16))
def test_the_cards_are_the_fewest_whole_replicas_that_hold_the_need(holds, users, cards):
    sizing = sized("a", holds, need=Need(users=users), cards=cards)
    replicas, rest = divmod(sizing.figures(sizing.best)["cards_needed"], cards)
    assert rest == 0 and (replicas - 1) * sizing.best.load < users <= replicas * sizing.best.load
    assert sizing.best.load <= holds and sizing.at_most()["replicas"] <= replicas


def test_a_level_that_met_the_limits_above_a_miss_does_not_count():
    sizing = sized("a", 4)
    sizing.points[-1] = sizing.points[-1]._replace(met=True)
    assert sizing.best.load == 4


@pytest.mark.parametrize(
    ("sizings", "expected"),
    [
        ([sized("a", 16, 28), sized("b", 16, 16)], "b"),
        ([sized("a", 64, 28), sized("b", 16, 16)], "a"),
        ([sized("a", 0), sized("b", 4, 99)], "b"),
        ([sized("a", 0), sized("b", 0)], ["nobody"]),
        ([sized("a", 17, 28), sized("b", 16, 16)], ["coarse"]),
        ([sized("a", 99, 28), sized("b", 99, 16)], ["top"]),
        ([sized("a", 16), sized("b", 16)], ["tie"]),
        ([sized("a", 64), sized("b", 16), sized("a", 16, case="t"), sized("b", 64, case="t")], ["depends"]),
        ([sized("a", 16, None, cards=8), sized("b", 16, 16)], "b"),
        ([sized("a", 16, need=None), sized("b", 16, need=None, tokens=51)], ["close"]),
        ([sized("a", 16, need=None), sized("b", 16, need=None, tokens=60)], "b"),
    ],
)
def test_one_is_recommended_only_where_the_levels_decide(sizings, expected):
    assert outcome(*sizings) == expected


def test_the_cheaper_one_is_not_recommended_if_it_is_less_accurate_unless_a_gate_allows_that():
    cheaper, worse = (sized("a", 16, 28), sized("b", 16, 16)), [changed("b", "x.accuracy", -0.2, -0.1, "points")]
    assert outcome(*cheaper, changes=worse) == ["less_accurate"]
    assert outcome(*cheaper, changes=worse, gated=["b"]) == "b"
    assert outcome(*cheaper, changes=worse, gated=["b"], barred=["b"]) == "a"


def test_without_load_only_real_differences_decide():
    faster, worse = changed("b", "x.ttft_ms.p50", -0.5, -0.3), changed("b", "x.accuracy", -0.2, -0.1, "points")
    assert outcome(changes=[faster]) == "b" and outcome(changes=[worse]) == "a"
    assert outcome(changes=[faster, worse]) == ["trade_off"]
    assert outcome(changes=[changed("b", "x.ttft_ms.p50", -0.5, 0.1)]) == ["alike"]
    assert outcome() == ["unrelated"]
