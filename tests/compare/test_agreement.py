"""Scored runs, item by item."""

from pathlib import Path

from mock_server import said
from scoring import asked, write_lines


def test_equal_scores_do_not_hide_the_items_that_changed(cli, server):
    def run(out, answers, expected="yes"):
        server.reply = lambda seen: said(answers.get(int(asked(seen)), "yes"))
        data = write_lines("q.jsonl", [{"id": f"q{n}", "question": str(n), "answer": expected} for n in range(50)])
        cli("run", "custom", "--target", server.url, "--data", data, "--out", out)

    run("a", dict.fromkeys(range(12), "no") | {30: "no"})
    run("b", dict.fromkeys(range(12, 24), "no") | {30: "<b>a|b</b>"})
    (found,) = cli("compare", "a", "b", "--json").json["agreements"]
    assert [found[name] for name in ("n", "same_score", "same_answer", "lost", "gained")] == [50, 0.52, 0.5, 12, 12]
    assert {change["item"] for change in found["changed"][:12]} == {f"q{n}" for n in range(12, 24)}
    assert found["changed"][-1]["answers"] == ["no", "<b>a|b</b>"]

    assert "20 of 25" in cli("compare", "a", "b", "--output", "c.md").out
    page = Path("c.md").read_text("utf-8")
    assert (page.count("→"), "<b>" in page) == (25, False)

    run("other", {}, expected="no")
    assert cli("compare", "a", "other", "--json").json["agreements"] == []
