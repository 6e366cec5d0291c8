"""`metax-bench report LOG…`: logs without a plan, ours and twelve-field ones, as people really keep them."""

import json
from pathlib import Path

import pytest
from common import ROOT
from forging import lines_of
from hypothesis import given, strategies as st

import metax_bench as mb
from metax_bench.analysis import tables
from metax_bench.evidence.encoding import is_torn
from metax_bench.verify import verify


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    if "figures" not in request.node.name:
        monkeypatch.setattr("metax_bench.suites.latency.report.LatencyLayout.draw", lambda *_: None)


def twelve(n, **changes):
    call = {
        "id": f"call-{n}",
        "timestamp": f"2026-03-01T08:00:0{n}+00:00",
        "model": "模型",
        "endpoint": "http://127.0.0.1:8000/v1/chat/completions",
        "prompt_tokens": 10,
        "completion_tokens": 21,
        "total_tokens": 31,
        "ttft_ms": 100.0 * n,
        "total_ms": 100.0 * n + 400,
        "http_status": 200,
        "ok": True,
        "error": None,
    }
    return json.dumps(call | changes, ensure_ascii=False)


FAILED = {"ok": False, "error": "timeout", "ttft_ms": 0, "total_ms": 0, "http_status": 0, "completion_tokens": 0}
LINES = [twelve(1), twelve(2), twelve(3), twelve(4, **FAILED)]
CLEAN = "\n".join(LINES) + "\n"


def report(cli, *texts):
    names = [f"{n}.jsonl" for n in range(len(texts))]
    for name, text in zip(names, texts, strict=True):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return cli("report", *names, "--json")


def values(result, name):
    return {m["model"]: (m["value"], m["n"]) for m in result.json["measurements"] if m["name"] == f"latency.{name}"}


def flags(result):
    return {flag["code"]: flag["message"] for flag in result.json["flags"]}


def test_a_twelve_field_log_gives_an_unsealed_report_with_figures(cli):
    result = report(cli, CLEAN)
    assert (result.code, result.json["attribution"], result.json["seal_sha256"]) == (0, "unknown", None)
    assert values(result, "ttft_ms.p50") == {"模型": (200, 3)}
    assert values(result, "tpot_ms.p50") == {"模型": (20, 3)}
    assert values(result, "success_rate") == {"模型": (0.75, 4)}
    assert {"bare_log", "twelve_fields"} <= flags(result).keys()
    folder = mb.RunFolder(result.json["folder"])
    assert (folder.plan.work, folder.figure_names()) == ([], ["latency", "timeline"])
    assert "It is not sealed" in folder.markdown_file.read_text("utf-8")
    assert cli("report", folder.path, "--seal-partial", "--json").json["seal_sha256"] is None
    assert cli("report", "0.jsonl", "--seal-partial").code == 2
    assert (verify(folder).verdict, Path("0.jsonl").read_text("utf-8")) == ("unsealed", CLEAN)


def test_a_time_of_zero_is_not_observed(cli):
    assert values(report(cli, CLEAN + twelve(5, ttft_ms=0)), "ttft_ms.min") == {"模型": (100, 3)}


@pytest.mark.parametrize(
    "texts",
    [
        ["\ufeff" + CLEAN],
        [CLEAN.replace("\n", "\r\n")],
        ["\n" + CLEAN.replace("\n", "\n \n")],
        [CLEAN.rstrip()],
        ["\ufeff" + LINES[0] + "\n\ufeff" + "\n".join(LINES[1:])],
        [CLEAN.replace("+00:00", "")],
        [CLEAN.replace("T08", "T16").replace("+00:00", ".000+08:00")],
        [CLEAN.replace(": 21,", ": 21.0,").replace('"call-1"', "1")],
        [CLEAN.replace('"error"', '"seq": "mine", "phase": 3, "error"')],
        ["\n".join(LINES[:3]), "\n".join(LINES[1:])],
        [CLEAN, CLEAN.replace("\n", "\r\n"), ""],
    ],
)
def test_a_log_as_it_is_really_saved_gives_the_clean_result(cli, texts):
    clean, result = report(cli, CLEAN), report(cli, *texts)
    assert (result.json["measurements"], flags(result)) == (clean.json["measurements"], flags(clean))
    assert mb.RunFolder(result.json["folder"]).plan.created == "2026-03-01T08:00:01.000000Z"


def test_torn_lines_are_left_out_and_named(cli):
    torn = twelve(9).encode()
    result = report(
        cli, b"\n".join([LINES[0].encode(), torn[: torn.index("模".encode()) + 1], LINES[2].encode(), torn[:-9]])
    )
    assert values(result, "ttft_ms.p50") == {"模型": (200, 2)}
    assert "left out: 2. The first is 0.jsonl:2." in flags(result)["torn_lines"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "There is no call in"),
        (CLEAN + "hello\n", "line 5 is not a call"),
        (CLEAN + '{"question": "1 + 1"}\n', "line 5 is not a call"),
        (CLEAN + twelve(5, ttft_ms=-1), "$.ttft_ms"),
        (CLEAN + twelve(5, ttft_ms=float("nan")), "line 5"),
        (CLEAN + twelve(5, timestamp="01/03/2026"), "$.timestamp"),
        (CLEAN + twelve(5)[:20] + twelve(6), "line 5"),
        (CLEAN + twelve(5, schema=99), "Upgrade"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("gbk"), "UTF-8"),
        (json.dumps(json.loads(LINES[0]), indent=2), "one JSON object a line"),
    ],
)
def test_what_is_not_a_log_is_refused_before_a_folder_is_made(cli, text, words):
    result = report(cli, text)
    assert (result.code, words in result.err, Path("reports").exists()) == (2, True, False)


def test_one_model_at_two_endpoints_is_never_pooled_and_no_password_is_copied(cli):
    other = twelve(9, endpoint="https://me:SECRET@localhost:9/v1/chat/completions?key=SECRET")
    result = report(cli, CLEAN + other)
    assert values(result, "ttft_ms.p50") == {
        "模型 @ http://127.0.0.1:8000/v1": (200, 3),
        "模型 @ https://localhost:9/v1": (900, 1),
    }
    assert not any(b"SECRET" in path.read_bytes() for path in mb.RunFolder(result.json["folder"]).files().values())


def test_our_own_log_gives_its_runs_numbers_and_keeps_benchmarks_apart(cli, server):
    def run(*more):
        return cli("run", "latency", "--target", server.url, "--runs", 3, "--warmup", 1, "--json", *more)

    first = run()
    folder = Path(first.json["folder"])
    result = cli("report", "logs", folder / "calls.jsonl", "--json")
    assert (result.json["measurements"], result.json["attribution"]) == (first.json["measurements"], "declared")
    assert Path(result.json["folder"], "calls.jsonl").read_bytes() == (folder / "calls.jsonl").read_bytes()
    assert cli("report", folder, "logs").code == 2

    run()
    short = run("--max-tokens", 8)
    result = cli("report", "logs", "--json")
    labels = [f"mock [{each.json['fingerprints']['benchmark'][:8]}]" for each in (first, short)]
    assert values(result, "success_rate") == dict(zip(labels, [(1, 6), (1, 3)], strict=True))
    assert "3 runs are pooled" in flags(result)["mixed_runs"]
    assert "other_model" not in flags(result)


def test_one_simulated_call_marks_the_whole_report(cli):
    simulated = (ROOT / "data/samples/benchmark/calls.jsonl").read_bytes().splitlines()[0]
    assert report(cli, CLEAN, simulated).json["attribution"] == "simulated"


def test_reopen_takes_a_log():
    Path("old.jsonl").write_text(CLEAN, "utf-8")
    assert len(lines_of(mb.reopen("old.jsonl").calls_file)) == 4


@pytest.mark.parametrize("block_bytes", [1, 300, 1 << 20])
def test_read_log_keeps_every_whole_line_and_names_a_bad_one(monkeypatch, block_bytes):
    monkeypatch.setattr(tables, "BLOCK_BYTES", block_bytes)
    path = Path("log.jsonl")
    path.write_bytes(("\ufeff" + "\r\n".join([LINES[0], LINES[1][:70], "", LINES[2], LINES[3]])).encode())
    assert mb.read_log(path)["ttft_ms"].to_pylist() == [100, 300, None]
    path.write_bytes((CLEAN + twelve(5, ok="maybe") + "\n" + CLEAN).encode())
    with pytest.raises(mb.EvidenceError, match="line 5 is not a call"):
        mb.read_log(path)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
objects = st.dictionaries(st.text(max_size=3), scalars | st.lists(scalars, max_size=3), max_size=4)


@given(objects, st.booleans())
def test_every_beginning_of_a_line_is_torn_and_no_whole_one(value, escaped):
    line = json.dumps(value, ensure_ascii=escaped).encode()
    assert not is_torn(line)
    assert [cut for cut in range(1, len(line)) if not is_torn(line[:cut])] == []


def test_a_log_torn_at_any_byte_loses_only_that_line():
    path, line = Path("log.jsonl"), (ROOT / "data/samples/benchmark/calls.jsonl").read_bytes().splitlines()[0]
    for cut in range(1, len(line), 13):
        for ending in (b"", b"\n" + line):
            path.write_bytes(line + b"\n" + line[:cut] + ending)
            assert len(mb.read_log(path)) == 1 + bool(ending)
