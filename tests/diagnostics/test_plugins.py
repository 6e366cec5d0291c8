"""The guide's plug-ins, really installed; `list`; and `conformance`, on sound plug-ins and on faulty ones."""

import importlib
import json
import os
import re
import subprocess
import sys
import textwrap
import typing
from pathlib import Path

import pytest
from common import ROOT
from mock_server import Response, said

from metax_bench import plugins

FILES = {path.name: path.read_text("utf-8") for end in ("py", "toml") for path in ROOT.glob(f"examples/**/*.{end}")}
IMPORTS = {"suites": "imports = MODULE:Imports", "evaluators": "imports = MODULE:evaluate"}


@pytest.fixture
def register(tmp_path, monkeypatch):
    """A function that makes a module and its entry points visible to this process and its children."""

    def forget():
        plugins._entries.cache_clear()
        plugins.load.cache_clear()
        sys.modules.pop("a_plugin", None)

    def add(source, entries):
        (info := tmp_path / "site/a_plugin-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: a-plugin\nVersion: 1\n")
        groups = "".join(f"[metax_bench.{kind}]\n{entry}\n" for kind, entry in entries.items())
        (info / "entry_points.txt").write_text(groups.replace("MODULE", "a_plugin"))
        (info.parent / "a_plugin.py").write_text(source, "utf-8")
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setenv("PYTHONPATH", str(info.parent))
        importlib.invalidate_caches()
        forget()

    yield add
    forget()


def failures(result):
    (plugin,) = result.json["plugins"]
    return {check["name"]: check["detail"] for check in plugin["checks"] if check["verdict"] != "ok"}


def test_the_guides_suite_installs_runs_and_conforms(tmp_path, server):
    pytest.importorskip("hatchling", reason="needs the dev extra")
    (source := Path("metax-sums")).mkdir()
    for name in ("metax_sums.py", "pyproject.toml"):
        (source / name).write_text(FILES[name])
    assert sum(len(file.read_text("utf-8").splitlines()) for file in source.iterdir()) < 50
    offline = [
        "--no-index",
        "--no-build-isolation",
        "--no-cache-dir",
        "--disable-pip-version-check",
        "--target",
        "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "./metax-sums"], check=True)

    def metax_bench(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
        result = subprocess.run([sys.executable, "-m", "metax_bench", *arguments], capture_output=True, env=environment)
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    server.reply = lambda seen: Response(400) if b"What is 37 " in seen.body else said("58\n")
    (accuracy,) = metax_bench("run", "sums", "--target", server.url, "--questions", "4", "--json")["measurements"]
    assert (accuracy["name"], accuracy["value"], accuracy["n"]) == ("sums.accuracy", 0.25, 4)
    assert metax_bench("conformance", "sums", "--json")["passed"]


def test_the_guides_wrapper_of_an_outside_program_conforms(cli, register):
    register(FILES["metax_imports.py"], IMPORTS)
    assert failures(cli("conformance", "imports", "--json")) == {}
    result = cli("run", "imports", "--modules", "json", "--modules", "absent", "--out", "run", "--json")
    assert result.json["counts"] == {"planned": 2, "made": 2, "failed": 1, "missing": 0, "lost": 0}


def test_the_guides_metric_and_target_work(cli, register, server, monkeypatch):
    entries = {"metrics": "mentions = MODULE:mentions", "targets": "lab = MODULE:lab"}
    register(FILES["metax_lab.py"] + FILES["metax_mentions.py"], entries)
    assert cli("conformance", "mentions").code == cli("conformance", "lab").code == 0
    monkeypatch.setenv("LAB_URL", server.url)
    Path("cases.csv").write_text("question,answer\nGreet me,ELL\nLeave me,bye\n")
    result = cli("run", "custom", "--target", "lab", "--data", "cases.csv", "--metric", "mentions", "--json")
    assert result.json["measurements"][0]["value"] == 0.5


def test_the_guides_scored_benchmark_is_one_file_and_one_entry_point(cli, register, server):
    register(FILES["metax_capitals.py"], {"suites": "capitals = MODULE:Capitals"})
    server.reply = said("It is Lima.")
    accuracy, *_ = cli("run", "capitals", "--target", server.url, "--out", "run", "--json").json["measurements"]
    assert (accuracy["name"], accuracy["value"]) == ("capitals.accuracy", pytest.approx(1 / 3))
    assert cli("verify", "run").code == cli("conformance", "capitals").code == 0


def test_a_plugin_brings_its_own_comparison_and_wording(cli, register):
    more = """
        def rows(baseline, other, models):
            times = (side.evidence.operations.total_ms for side in (baseline, other))
            yield mb.Row("imports.own", "ms", None, mb.quantile_contrast(*times))

        def flagged(evidence):
            return mb.Evaluation(evaluate(evidence).measurements, [mb.Flag.of("slow", n=3)])

        class Pages(mb.Layout):
            wording = {"slow": ("{n} calls were slow.", "有 {n} 次调用较慢。")}
    """
    hooks = {"evaluators": "flagged", "comparisons": "rows", "layouts": "Pages"}
    entries = IMPORTS | {kind: f"imports = MODULE:{name}" for kind, name in hooks.items()}
    register(FILES["metax_imports.py"] + textwrap.dedent(more), entries)
    assert "3 calls were slow." in cli("run", "imports", "--out", "a").out
    assert "有 3 次调用较慢。" in cli("run", "imports", "--out", "b", "--lang", "zh").out
    assert [each["name"] for each in cli("compare", "a", "b", "--json").json["differences"]] == ["imports.own"]


def test_each_broken_rule_is_named(cli, register):
    faults = """
        import os

        class Faulty(Imports):
            "It breaks every rule."

            def run(self, job):
                job.next_attempt = lambda *_: 1
                job.folder.observe("place", os.getcwd())
                super().run(job)

        def faulty(evidence):
            evidence.operations.iloc[0]
            return mb.Evaluation([
                mb.Measurement(name="gsm8k.accuracy", model="python", value=os.getpid(), unit="", n=1, official=True),
                mb.Measurement(name="imports.other", model="python", value=1, unit="", n=1),
            ])
    """
    entries = {"suites": "imports = MODULE:Faulty", "evaluators": "imports = MODULE:faulty"}
    register(FILES["metax_imports.py"] + textwrap.dedent(faults), entries)
    result = cli("conformance", "imports", "--json")
    causes = {
        "namespace": "gsm8k.accuracy is outside.*imports.other is missing",
        "official": "gsm8k.accuracy is marked official",
        "re-scoring": "gsm8k.accuracy.* is now",
        "resuming": "added to operations.jsonl",
        "partial": "IndexError",
        "private": "observations/place.json",
    }
    assert result.code == 1 and failures(result).keys() == causes.keys()
    for name, cause in causes.items():
        assert re.search(cause, failures(result)[name])


def test_an_evaluator_may_not_use_the_network_but_may_cite_the_authors_rule(cli, register):
    more = """
        Imports.official_rules = {"imports.*.p50": "The harness's own output"}

        def online(evidence):
            __import__("socket").getaddrinfo("127.0.0.1", 80)
            evaluation = evaluate(evidence)
            evaluation.measurements[0].official = True
            return evaluation
    """
    register(FILES["metax_imports.py"] + textwrap.dedent(more), IMPORTS | {"evaluators": "imports = MODULE:online"})
    ((name, detail),) = failures(cli("conformance", "imports", "--json")).items()
    assert name == "re-scoring" and "must work offline" in detail


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('name = evaluator = "imports"', 'name, evaluator = "other", "imports"', "Its name is 'other'"),
        ("modules: tuple", "models: tuple", "Every run has --models already"),
        ('kind="operation"', 'kind="operation", billed=True', "are billed"),
        ("def run(", "def go(", "has resolve and run"),
        ("--modules json", "--module json", "Its example"),
        ("items = sorted", "raise mb.SettingsError('Install Java.'); items = sorted", "Install Java."),
    ],
)
def test_a_suite_that_cannot_start_does_not_pass(cli, register, old, new, cause):
    register(FILES["metax_imports.py"].replace(old, new), IMPORTS)
    result = cli("conformance", "imports")
    assert result.code == 1 and cause in result.out


@pytest.mark.parametrize("score", ["__import__('random').random()", "7", "1 / len(reply)"])
def test_an_unsound_metric_does_not_pass(cli, register, score):
    register(f"def odd(reply, expected): return {score}", {"metrics": "odd = MODULE:odd"})
    assert list(failures(cli("conformance", "odd", "--json"))) == ["re-scoring"]


def test_conformance_calls_only_the_simulator(cli, server):
    result = cli("conformance", "latency", "--target", server.url)
    assert result.code == 2 and server.requests == []


def test_list_shows_every_plugin_and_survives_a_broken_one(cli, register):
    register("syntax error", {"suites": "broken = MODULE:Suite\nlatency = MODULE:Impostor"})
    listed = {(entry["kind"], entry["name"]): entry for entry in cli("list", "--json").json}
    assert {kind for kind, _ in listed} == set(typing.get_args(plugins.Kind))
    assert "SyntaxError" in listed.pop(("suites", "broken"))["error"]
    assert "a-plugin and metax-bench both register" in listed.pop(("suites", "latency"))["error"]
    assert all(entry["about"] and entry["command"].startswith("metax-bench ") for entry in listed.values())
    assert "metax-bench run gsm8k --target sim" in cli("list", "suites").out
    assert cli("--target", "sim").code == 2


# tests/suites/tpc has the suites that need DuckDB.
@pytest.mark.parametrize(
    "arguments",
    [
        "latency --runs 2 --max-tokens 4",
        "capacity",
        "clis",
        "gsm8k",
        "mmlu",
        "cmmlu",
        "humaneval",
        "custom",
        *plugins.installed("metrics"),
        *plugins.installed("targets"),
    ],
)
def test_the_built_in_plugins_conform(cli, arguments):
    found = failures(cli("conformance", *arguments.split(), "--json"))
    if "sandbox" in found.get("runs", ""):
        pytest.skip("needs a sandbox")
    assert found == {}
