"""Running any suite from a model's arguments."""

import shutil
from pathlib import Path

import pytest
from common import ROOT
from mock_server import Response

from metax_bench import SettingsError, plugins
from metax_bench.report.layout import layout_class
from metax_bench.tools import TOOLS
from metax_bench.tools.base import Context
from metax_bench.verify import verify

QUESTIONS = "question,answer\nSay hello,hello\nSay bye,bye\n"


@pytest.fixture
def use(server, monkeypatch):
    context = Context(target=server.url)
    Path("mine.csv").write_text(QUESTIONS)

    def run(tool, **arguments):
        for quoted in context.quotes.values():
            monkeypatch.setattr(layout_class(quoted.plan), "draw", lambda *_: None)
        return TOOLS[tool].given(arguments).run(context)

    run.context = context
    return run


def test_every_suite_is_listed_with_the_settings_that_a_model_may_give(use):
    suites = use("list_suites").data.suites
    assert set(suites) == set(plugins.installed("suites"))
    offered = {name for suite in suites for name in use("list_suites", suite=suite).data.settings}
    assert {"runs", "data", "temperature", "concurrency", "limits"} <= offered
    assert not offered & {"scheduler", "workers", "extension", "database", "sign_in", "header", "extra_body", "target"}


def test_a_suite_runs_once_and_only_after_its_quote(use, server):
    with pytest.raises(SettingsError, match="Get a quote first"):
        use("run_suite", quote="q000000")
    quote = use("quote_suite", suite="custom", settings={"data": "mine.csv", "--max-tokens": "9"})
    assert quote.data.calls == 2 and "2 calls to mock" in quote.markdown
    assert not server.calls and not Path("reports").exists()

    done = use("run_suite", quote=quote.data.quote)
    assert verify(done.data.folder).verdict == "verified" and "50%" in done.markdown
    assert len(server.calls) == len(use.context.calls) == 2 and server.calls[0].json["max_tokens"] == 9
    with pytest.raises(SettingsError, match="each runs once"):
        use("run_suite", quote=quote.data.quote)


def test_a_failing_server_gets_no_more_calls_than_were_quoted(use, server):
    server.reply = Response(503, headers={"Retry-After": "0"})
    quote = use("quote_suite", suite="custom", settings={"data": "mine.csv"}).data
    assert use("run_suite", quote=quote.quote).failed and len(server.calls) == quote.calls == 2


def test_the_cap_holds_at_the_quote_and_at_the_run(use, server):
    with pytest.raises(SettingsError, match="needs 51 paid calls, and the cap leaves 50"):
        use("quote_suite", suite="latency", settings={"runs": 50, "warmup": 1})
    quote = use("quote_suite", suite="latency", settings={"runs": 5}).data.quote
    use.context.calls_left = lambda: 4
    with pytest.raises(SettingsError, match="needs 5 paid calls"):
        use("run_suite", quote=quote)
    assert not server.calls


def test_a_quote_does_not_cover_changed_data(use, server):
    quote = use("quote_suite", suite="custom", settings={"data": "mine.csv"}).data.quote
    Path("mine.csv").write_text(QUESTIONS + "More,more\n")
    with pytest.raises(SettingsError, match="changed since the quote"):
        use("run_suite", quote=quote)
    assert not server.calls


@pytest.mark.parametrize(
    ("suite", "settings"),
    [
        *(("latency", {name: "sim"}) for name in ("target", "proxy", "api_key_env", "header", "extra_body", "out")),
        *(("latency", {name: "x"}) for name in ("timestamp", "mx_exporter", "mx_smi", "resume", "prices", "models")),
        *(("capacity", {name: "1"}) for name in ("scheduler", "workers")),
        *(("tpch", {name: "mine.csv"}) for name in ("extension", "database")),
        ("clis", {"sign-in": True}),
        ("clis", {"provider": "./mine.csv"}),
        ("custom", {"data": "mine.csv", "metric": "os:system"}),
        *(("custom", {"data": path}) for path in (".hidden/mine.csv", str(ROOT / "data/questions.csv"), "a\0", 5)),
        ("os:system", {}),
    ],
)
def test_a_model_names_no_code_no_other_target_and_no_private_file(use, server, suite, settings):
    Path(".hidden").mkdir()
    shutil.copy("mine.csv", ".hidden")
    with pytest.raises(SettingsError):
        use("quote_suite", suite=suite, settings=settings)
    assert not server.calls and not use.context.quotes
