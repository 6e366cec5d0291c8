"""`--assert`, the assertion helper and the pytest fixture."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from common import ROOT
from hypothesis import given, strategies as st
from mock_server import DONE, Response, delta, said

import metax_bench as mb
from metax_bench.analysis.thresholds import gates, read_thresholds
from metax_bench.evidence.plan import Endpoint, Limit, Provenance

RATE = "latency.success_rate"


def limits(content):
    Path("limits.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "limits.yaml"


def measured(name, value, model="a", group=None):
    return mb.Measurement(name=name, model=model, group=group, value=value, unit="", n=1)


def test_a_run_that_meets_its_limits_exits_0(cli, server):
    text = f"{RATE}: {{min: 1}}\nlatency.output_tokens.max:\n  min: 1\n  max: 1\n"
    result = cli("run", "latency", "--target", server.url, "--runs", 2, "--assert", limits(text), "--json")
    assert result.code == 0 and [gate["passed"] for gate in result.json["gates"]] == [True, True]
    folder = result.json["folder"]
    assert json.loads(Path(folder, "plan.json").read_bytes())["thresholds"][RATE] == {"min": 1}
    mb.assert_thresholds(folder, "limits.yaml")
    with pytest.raises(AssertionError, match=r"tokens.max of mock is 1, below the min of 2"):
        mb.assert_thresholds(folder, {"latency.output_tokens.max": {"min": 2}})
    with pytest.raises(mb.SettingsError, match=r"nearest names: latency.success_rate"):
        mb.assert_thresholds(folder, {"latency.sucess_rate": {"min": 1}})


def test_a_limit_that_is_missed_or_not_measured_exits_1_with_a_sealed_report(cli, server):
    replies = iter([Response(500), *[[delta(content="no usage"), delta("stop"), DONE]] * 9])
    server.reply = lambda seen: next(replies)
    names = [RATE, "latency.tpot_ms.p50", "cost.total", "latency.total_ms.p95", "latency.total_ms.p50"]
    text = f"{RATE}: {{min: 0.95}}\n" + "".join(f"{name}: {{max: 100000}}\n" for name in names[1:])
    result = cli("--target", server.url, "--assert", limits(text), "--out", "run", "--json")
    assert result.code == 1 and ", ".join(names[:4]) in result.err
    assert [gate["passed"] for gate in result.json["gates"]] == [False, False, False, False, True]
    assert "not measured" in Path("run/report.md").read_text("utf-8") and result.json["seal_sha256"]
    with pytest.raises(AssertionError, match=r"success_rate of mock is 0.9, below the min of 0.95"):
        mb.assert_thresholds("run")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("latency.ttft.p95: {max: 1}", "nearest names: latency.ttft_ms.p95"),
        ("gsm8k.accuracy: {min: 0.5}", "measures nothing called 'gsm8k.accuracy'"),
        (f"{RATE}: {{minimum: 1}}", "unknown field `minimum`"),
        (f"{RATE}: 0.99", f"{RATE} has no usable limit"),
        (f"{RATE}: {{}}", "needs a min"),
        (f"{RATE}: {{min: 2, max: 1}}", "no greater than"),
        (f"{RATE}: {{min: nan}}", "needs a min"),
        (f"{RATE}: {{min: 99%}}", f"{RATE} has no usable limit"),
        ("latency.ttft_ms.p95: {max: 2,000}", "unknown field `000`"),
        (f"{RATE}: {{min: 1}}\n{RATE}: {{min: 0}}", "line 2"),
        ("# nothing yet\n", "is empty"),
        (f"{RATE}: {{min: 1}}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_before_any_call(cli, server, content, cause):
    result = cli("--target", server.url, "--assert", limits(content), "--out", "run")
    assert result.code == 2 and cause in result.err and "limits.yaml" in result.err
    assert server.calls == [] and not Path("run").exists()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff# 阈值\r\nx.y:\r\n  max: 0.5\r\n",
        '{\n\t"x.y": {"max": 5e-1, "min": null}\n}',
        "---\nx.y: {max: '0.5'}",
        "x.y: {max: .5}",
    ],
)
def test_files_as_people_save_them(content):
    assert read_thresholds(limits(content), ["x.y"]) == {"x.y": Limit(max=0.5)}


def plan_of(*models):
    provenance = Provenance(suite="x", suite_version="1", evaluator="x")
    target = Endpoint(kind="url", url=None, attribution="declared")
    return mb.Plan(run_id="", created="", provenance=provenance, target=target, models=list(models))


def test_a_limit_holds_for_every_model_and_for_every_group_without_a_total():
    found = [
        measured("x.y", 1),
        measured("x.y", 9, group="g"),
        measured("x.y", 2, "b", "g"),
        measured("x.y", 3, "b", "h"),
    ]
    held = gates({"x.y": Limit(max=2)}, found, plan_of("a", "b", "c"))
    assert [(g.model, g.group, g.passed) for g in held] == [
        ("a", None, True),
        ("b", "g", True),
        ("b", "h", False),
        ("c", None, False),
    ]


@given(st.integers(0, 100), st.sampled_from([("p50", 50), ("p95", 95), ("max", 100)]))
def test_failures_that_could_lie_beyond_a_quantile_miss_its_limit(succeeded, quantile):
    name, found = f"x.ms.{quantile[0]}", [measured("x.success_rate", succeeded / 100)]
    (upper,) = gates({name: Limit(max=2)}, [*found, measured(name, 1)], plan_of("a"))
    (lower,) = gates({name: Limit(min=0)}, [*found, measured(name, 1)], plan_of("a"))
    assert (upper.passed, lower.passed) == (succeeded >= quantile[1], succeeded >= 100 - quantile[1])


def test_the_fixture_fails_a_test_whose_calls_all_fail(metax_benchmark, server):
    server.reply = Response(500, "out of order")
    with pytest.raises(AssertionError, match=r"(?s)status is failed.*out of order"):
        metax_benchmark(target=server.url, runs=1, out="run")
    server.reply = said()
    with pytest.raises(AssertionError, match="above the max of 0"):
        metax_benchmark(target=server.url, runs=1, thresholds=limits("latency.total_ms.p50: {max: 0}"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"run": 3}, "no setting 'run'"),
        ({"runs": "many"}, "Give a whole number"),
        ({"out": 3}, "Give a path"),
        ({"thresholds": {"latency.speed": {"min": 1}}}, "nothing called"),
    ],
)
def test_the_fixture_refuses_wrong_settings_before_any_call(metax_benchmark, server, settings, cause):
    with pytest.raises(mb.SettingsError, match=cause):
        metax_benchmark(target=server.url, **settings)
    assert server.calls == []


def test_the_documented_tests_pass_and_other_projects_pay_nothing():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/gates.md").read_text("utf-8"), re.S)
    Path("test_endpoint.py").write_text(example)
    Path("test_another.py").write_text(
        "import sys\n"
        "def test_little_is_imported():\n"
        "    ours = {name for name in sys.modules if name.startswith(('metax', 'pandas', 'msgspec', 'openai'))}\n"
        "    assert ours == {'metax_bench', *(f'metax_bench.{name}' for name in ('pytest_plugin', 'verify', 'compare'))}\n"
    )
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert result.returncode == 0 and "3 passed" in result.stdout, result.stdout
