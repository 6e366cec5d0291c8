"""The best flags, from levels that are given."""

import types

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Measurement
from metax_bench.study.changes import Change
from metax_bench.study.decision import Facts
from metax_bench.study.ranking import Ranking, final_choice, only_among
from metax_bench.study.sizing import Sizing


def sized(model, holds, tokens, cards=None, case="s", loads=(1, 2, 3, 4, 5)):
    points = [LoadPoint(model, case, "users", n, n <= holds, tokens * n, tokens, n, None, "≤") for n in loads]
    return Sizing(model, case, points, Hardware(cards=cards), None)


def ranked(*sizings, margin=0.02, differ=True, barred=()):
    facts = Facts({each.model: each.model for each in sizings}, sizings, [], {}, {*barred}, set(), True)
    found = Ranking("sweep", facts, types.SimpleNamespace(margin=lambda *_: margin, is_better=lambda *_: differ))
    return found.decision.leader, found.level, [flag.params["case"] for flag in found.decision.open]


def test_throughput_breaks_a_tie_in_load():
    assert ranked(sized("a", 3, 10), sized("b", 3, 12), sized("c", 2, 50)) == ("b", [], [])


def test_a_lead_under_five_percent_or_within_chance_is_noise():
    three = sized("a", 3, 100), sized("b", 3, 97), sized("c", 3, 85)
    assert ranked(*three) == ("a", ["b"], ["noise"])
    assert ranked(*three, margin=0.3) == ("a", ["b", "c"], ["noise"])


def test_a_level_that_was_missed_by_chance_is_no_lead():
    pair = sized("a", 3, 10), sized("b", 2, 10)
    assert (ranked(*pair), ranked(*pair, differ=False)) == (("a", [], []), ("a", ["b"], ["noise"]))


def test_more_cards_must_earn_their_place():
    assert ranked(sized("tp2", 2, 10, cards=2), sized("tp4", 3, 10, cards=4))[0] == "tp2"


def test_a_combination_that_failed_is_never_the_best():
    assert ranked(sized("a", 4, 99), sized("b", 2, 10), sized("c", 1, 10), barred="a")[0] == "b"


def test_shapes_that_really_disagree_have_no_best():
    shapes = sized("a", 3, 20), sized("b", 3, 10), sized("a", 3, 10, case="t")
    assert ranked(*shapes, sized("b", 3, 20, case="t")) == (None, [], ["depends"])
    assert ranked(*shapes, sized("b", 3, 10.1, case="t"))[:2] == ("a", [])


def test_rivals_that_an_untried_level_could_put_ahead_get_two_sentences_in_all():
    many = (sized(f"m{n}", 1, 2**n, loads=(1, 8)) for n in range(9))
    assert ranked(*many) == ("m8", [], ["coarse", "others"])


def chosen(*sizings, changes=()):
    """Those called a and b are one sweep."""
    facts = Facts({each.model: each.model for each in sizings}, sizings, changes, {"quiz": "b"}, set(), set(), True)
    tests = types.SimpleNamespace(margin=lambda *_: 0.02, is_better=lambda *_: True)
    decision, contest = final_choice(facts, [Ranking("sweep", only_among(facts, "ab"), tests)])
    return decision.recommended, sorted(contest)


def test_a_sweep_stands_against_other_targets_by_its_best_unless_that_is_less_accurate():
    sweep = sized("a", 3, 100), sized("b", 3, 99)
    assert chosen(*sweep, sized("other", 2, 10)) == ("a", ["a", "other"])
    assert chosen(*sweep, sized("other", 4, 10)) == ("other", ["a", "other"])
    worse = Measurement(name="", model="a", group="quiz", value=-0.2, unit="points", n=99, ci=(-0.3, -0.1))
    assert chosen(*sweep, sized("other", 0, 10), changes=[Change("a", "quiz", "quiz.accuracy", worse)])[0] is None
