"""GSM8K, MMLU and CMMLU from the command line, against servers whose every answer is known."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from mock_server import DONE, Response, delta, said, usage
from scipy.stats import binomtest
from scoring import SHARED, asked, flags, lines, measurement, needs_data, replying, statuses, values, write_lines

import metax_bench as mb
from metax_bench.evidence.encoding import json_sha256
from metax_bench.suites.quality import scored_suite
from metax_bench.suites.quality.answers import option_digests
from metax_bench.suites.quality.grading import whole_replies

BUSY = Response(429, {"error": "slow down"}, {"Retry-After": "0"})


def problems(*answers, name="test.jsonl"):
    return write_lines(name, [{"question": f"Q{n}?", "answer": f"So.\n#### {a}"} for n, a in enumerate(answers)])


@pytest.fixture
def run(cli, server):
    return lambda suite, *flags: cli("run", suite, "--target", server.url, "--json", *flags)


def test_each_outcome_is_counted_apart_and_stays_in_the_denominator(run, server, cli):
    server.reply = replying(
        {
            "Q0": "$29.00",
            "Q1": "#### 70,000",
            "Q2": "#### 290",
            "Q3": "#### -29",
            "Q4": "I cannot say.",
            "Q5": [delta(reasoning_content="#### 29"), delta("length"), DONE],
            "Q6": said("Perhaps the answer is 29, but", "length"),
            "Q7": Response(400, {"error": "too long"}),
            "Q8": "<think>#### 5</think>#### 29",
            "Q9": [delta(reasoning_content="#### 29"), delta("stop"), DONE],
        }
    )
    done = run("gsm8k", "--data", problems(29, "70,000", *[29] * 8), "--out", "run")
    summary = done.json
    assert done.code == 0
    expected = [
        "correct",
        "correct",
        "wrong",
        "wrong",
        "unparsed",
        "truncated",
        "truncated",
        "failed",
        "correct",
        "unparsed",
    ]
    assert statuses("run") == {str(n): status for n, status in enumerate(expected)}
    assert values(summary, "gsm8k", "correct", "wrong", "unparsed", "truncated", "failed") == [3, 2, 2, 2, 1]
    loose, strict = (measurement(summary, f"gsm8k.{name}") for name in ("accuracy", "strict_accuracy"))
    assert (loose["value"], loose["n"], loose["official"]) == (0.3, 10, False)
    assert (strict["value"], strict["n"], strict["official"]) == (0.2, 10, True)
    assert loose["ci"] == pytest.approx(binomtest(3, 10).proportion_ci())
    assert flags(summary) >= {"altered_data", "failures", "truncated", "unparsed"}
    assert not summary["provenance"]["unmodified"]
    assert server.calls[0].json["temperature"] == 0
    assert {reply["case"]["expected"] for reply in lines("run/replies.jsonl")} == {"29", "70000"}

    Path("test.jsonl").unlink()
    again = cli("report", "run", "--out", "again", "--lang", "zh", "--json")
    assert again.json["measurements"] == summary["measurements"]
    assert "10 道题上得分 30%" in Path("again/report.md").read_text(encoding="utf-8")
    assert len(server.calls) == 10
    assert cli("verify", "run").code == 0


@pytest.mark.parametrize(
    "files", [["replies.jsonl"], ["observations/cases.json"], ["replies.jsonl", "observations/cases.json"]]
)
def test_a_changed_expected_answer_is_noticed(run, server, cli, files):
    server.reply = said("#### 8")
    run("gsm8k", "--data", problems(7), "--out", "run")
    for path in (Path("run", name) for name in files):
        path.write_bytes(path.read_bytes().replace(b'"7"', b'"8"'))
    done = cli("report", "run")
    assert done.code == 1
    assert files[-1] in done.err


def test_retries_are_bounded_and_each_is_logged(run, server, monkeypatch):
    monkeypatch.setattr("metax_bench.load.job.FIRST_BACKOFF_S", 0.001)
    attempts = Counter()

    def reply(seen):
        attempts[question := asked(seen)[:2]] += 1
        if question == "Q1":
            return Response(503, b"down", {"Retry-After": "0"})
        return BUSY if attempts[question] < 3 else said("#### 1")

    server.reply = reply
    summary = run("gsm8k", "--data", problems(1, 1), "--retries", 3, "--out", "run").json
    logged = sorted((call["item"], call["attempt"], call["http_status"]) for call in lines("run/calls.jsonl"))
    assert logged == [("0", 1, 429), ("0", 2, 429), ("0", 3, 200), *(("1", n, 503) for n in range(1, 9))]
    assert values(summary, "gsm8k", "accuracy", "failed") == [1, 0]
    assert summary["status"] == "partial"
    assert "retried" in flags(summary)


def test_a_connection_that_gave_no_reply_costs_no_score(run, server):
    def reply(_):
        if len(server.calls) == 1:
            raise ConnectionResetError  # the mock hangs up
        return said("#### 1")

    server.reply = reply
    assert values(run("gsm8k", "--data", problems(1), "--out", "run").json, "gsm8k", "accuracy") == [1]
    assert [call["error_kind"] for call in lines("run/calls.jsonl")] == ["disconnected", None]


def test_a_run_cut_short_resumes_and_scores_each_item_once(run, server):
    server.reply = lambda _: said("#### 1") if len(server.calls) <= 6 else Response(402, b"no credit")
    data = problems(*[1] * 10)
    first = run("gsm8k", "--data", data, "--concurrency", 1, "--out", "run")
    assert (first.code, first.json["status"], measurement(first.json, "gsm8k.accuracy")["n"]) == (1, "partial", 6)
    with Path("run/replies.jsonl").open("ab") as file:  # as a kill leaves it: a reply without its line, and half a one
        file.write(b'{"id":"orphan","content":"#### 2","case":{"expected":"1"}}\n{"id":"ha')
    server.reply = said("#### 1")
    assert run("gsm8k", "--data", data, "--resume", "run", "--seed", 1).code == 2
    assert run("gsm8k", "--data", problems(*[2] * 10, name="other/test.jsonl"), "--resume", "run").code == 2
    second = run("gsm8k", "--data", data, "--resume", "run")
    assert (second.code, second.json["status"]) == (0, "completed")
    assert statuses("run") == dict.fromkeys(map(str, range(10)), "correct")
    assert len(server.calls) == 11


def test_a_server_that_goes_down_does_not_use_up_the_items(run, server):
    server.reply = Response(502, b"bad gateway")
    done = run("gsm8k", "--data", problems(*[1] * 200), "--retries", 0, "--out", "run")
    assert done.code == 1
    assert 32 <= len(server.calls) < 50
    assert "in a row failed" in done.err
    assert not Path("run/seal.json").exists()


def test_a_limit_takes_a_seeded_sample(run):
    data = problems(*range(50))

    def sample(*flags):
        return run("gsm8k", "--data", data, "--dry-run", *flags).json["plan"]["work"][0]["items"]

    assert sample("--limit", 5) == sample("--limit", 5) == sample("--limit", 9)[:5] != sample("--limit", 5, "--seed", 1)
    assert sorted(sample("--limit", 500), key=int) == [str(n) for n in range(50)] != sample()


def test_shots_come_from_the_training_set(run, server):
    data = problems(1)
    assert "train.jsonl" in run("gsm8k", "--data", data, "--shots", 2).err
    problems(11, 12, 13, name="train.jsonl")
    assert "only 3 examples" in run("gsm8k", "--data", data, "--shots", 4).err
    assert not server.calls
    assert run("gsm8k", "--data", data, "--shots", 2).json["provenance"]["scaffold"]["shots"] == 2
    assert [m["content"] for m in server.calls[0].json["messages"][1::2]] == ["So.\n#### 11", "So.\n#### 12"]


def test_a_gate_on_accuracy(run, server):
    server.reply = said("#### 1")
    Path("limits.yaml").write_text("gsm8k.accuracy: {min: 0.6}\ngsm8k.unparsed: {max: 0}\n")
    done = run("gsm8k", "--data", problems(1, 2), "--assert", "limits.yaml")
    assert (done.code, [gate["passed"] for gate in done.json["gates"]]) == (1, [False, True])


def subjects(files):
    for name, text in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(text.encode())
    return "data"


def test_mmlu_keeps_every_cell_as_text_and_has_subjects(run, server):
    data = subjects(
        {
            "test/set_theory_test.csv": '"Q0 {x},\r\nline two",None,NA,null,007,A\r\nQ1,a,b,c,d,B\r\nQ2,a,b,c,d,C\r\n',
            "test/art_test.csv": "Q3,a,b,c,d,D\n",
            "dev/set_theory_dev.csv": "Shot,a,b,c,d,D\n",
            "dev/art_dev.csv": "Shot,a,b,c,d,D\n",
            "val/art_val.csv": "Unused,a,b,c,d,D\n",
        }
    )
    server.reply = replying({"Q0": "Answer: A", "Q1": "Answer: A or B", "Q2": "B", "Q3": "<think>A?</think>D"})
    summary = run("mmlu", "--data", data, "--shots", 1, "--out", "run").json
    assert (
        "The following are multiple choice questions (with answers) about set theory.\n\n"
        "Shot\nA. a\nB. b\nC. c\nD. d\nAnswer: D\n\nQ0 {x},\nline two\nA. None\nB. NA\nC. null\nD. 007\nAnswer:"
    ) in map(asked, server.calls)
    assert values(summary, "mmlu", "accuracy", "macro_accuracy", "wrong", "unparsed") == pytest.approx(
        [0.5, 2 / 3, 1, 1]
    )
    assert measurement(summary, "mmlu.accuracy", "set_theory")["value"] == pytest.approx(1 / 3)
    assert not any(m["official"] for m in summary["measurements"])
    assert {path.name for path in Path("run/figures").iterdir()} == {"quality.png", "subjects.png"}


def test_a_letter_is_read_by_its_option_and_verified_without_the_data(run, server, cli):
    data = subjects({"test/farm_test.csv": "Q0,Cow,Pig,Goose,Dog,C\nQ1,Cow,Pig,Goose,Dog,C\n"})
    server.reply = replying({"Q0": "The animal that lays eggs is C. Goose.", "Q1": "Answer: Pig"})
    run("mmlu", "--data", data, "--out", "run")
    Path("data/test/farm_test.csv").unlink()
    assert statuses("run") == {"farm/0": "correct", "farm/1": "wrong"}
    assert cli("verify", "run").code == 0


@pytest.mark.parametrize(
    ("tokens", "reasoning", "status"), [(15, 0, "correct"), (16, 0, "truncated"), (20, 4, "truncated")]
)
def test_a_reply_that_stops_at_the_cap_is_truncated(run, server, tokens, reasoning, status):
    counts = usage(9, tokens, completion_tokens_details={"reasoning_tokens": reasoning})
    server.reply = [delta(content="#### 1"), delta("stop"), counts, DONE]
    run("gsm8k", "--data", problems(1), "--max-tokens", 16, "--out", "run")
    assert statuses("run") == {"0": status}
    assert len(list(whole_replies(mb.RunFolder("run")))) == (status == "correct")


def test_cmmlu_leaves_no_question_in_the_folder(run, server):
    data = subjects({"test/agronomy.csv": ",Question,A,B,C,D,Answer\n0,自编的问题,甲甲,乙乙,丙丙,丁丁,B\n"})
    server.reply = said("答案：B")
    assert values(run("cmmlu", "--data", data, "--out", "run").json, "cmmlu", "accuracy") == [1]
    assert asked(server.calls[0]).startswith("以下是关于农学的单项选择题")
    assert asked(server.calls[0]).endswith("题目：自编的问题\nA. 甲甲\nB. 乙乙\nC. 丙丙\nD. 丁丁\n答案是：")
    everything = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert "自编的问题".encode() not in everything and "乙乙".encode() not in everything


@pytest.mark.parametrize("suite", ["gsm8k --shots 5", "mmlu", "cmmlu --shots 5", "custom"])
def test_stand_ins_run_offline_and_are_named(cli, sim_url, suite):
    name = suite.split()[0]
    done = cli("run", *suite.split(), "--target", sim_url, "--model", "sim-reasoning", "--json", "--out", "run")
    assert done.code == 0
    assert 0.5 < values(done.json, name, "accuracy")[0] <= 1
    assert flags(done.json) >= {"simulated", "stand_in"}
    assert not done.json["provenance"]["unmodified"]
    assert not any(m["official"] for m in done.json["measurements"])
    assert Path("run/report.md").read_text(encoding="utf-8").startswith("# Stand-in items")


@needs_data
@pytest.mark.parametrize(
    ("suite", "data", "size", "digest"),
    [
        ("gsm8k", "gsm8k/test.jsonl", 1319, "3730d312"),
        ("gsm8k", "gsm8k", 1319, "3730d312"),
        ("mmlu", "mmlu/mmlu_dev_test.tar.gz", 14042, "eee1e4fd"),
        ("cmmlu", "cmmlu/cmmlu_dev_test.tar.gz", 11582, "c9b6acf8"),
    ],
)
def test_the_authors_data_is_whole_and_unmodified(run, suite, data, size, digest):
    whole, sample = (run(suite, "--data", SHARED / data, "--dry-run", *more).json for more in ([], ["--limit", 9]))
    assert (whole["calls"], sample["calls"]) == (size, 9)
    assert whole["plan"]["provenance"]["data_sha256"].startswith(digest)
    assert whole["plan"]["provenance"]["unmodified"] and not sample["plan"]["provenance"]["unmodified"]


@needs_data
@pytest.mark.parametrize("suite", ["mmlu", "cmmlu"])
def test_the_authors_options_have_the_published_digest(suite):
    benchmark = scored_suite(suite, data=SHARED / f"{suite}/{suite}_dev_test.tar.gz")
    benchmark.load(stand_in=False)
    digests = {item: option_digests(row[1:-1]) for item, row in benchmark._rows.items()}
    assert json_sha256(digests) == benchmark.published.options_sha256


@needs_data
def test_a_gsm8k_sample_on_llama_cpp(cli, llama, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    target = "--target", llama.url, "--api-key-env", "LLAMA_KEY"
    done = cli("run", "gsm8k", *target, "--data", SHARED / "gsm8k", "--limit", 2, "--max-tokens", 8, "--json")
    assert done.code == 0
    assert values(done.json, "gsm8k", "truncated", "failed", "accuracy", "output_tokens.max") == [2, 0, 0, 8]


@pytest.mark.parametrize("suite", ["gsm8k", "mmlu", "cmmlu", "humaneval", "custom"])
def test_help_loads_nothing_slow(suite):
    code = f"import sys, metax_bench.cli as c; c.dispatch(['run', '{suite}', '--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split()
    assert b"--limit" in printed
    assert not {b"pandas", b"matplotlib", b"openai"} & set(printed)


def test_the_notebook_refuses_a_setting_that_its_suite_lacks():
    assert scored_suite("humaneval", shots=0, data="", samples=5).temperature == 0.8
    with pytest.raises(mb.SettingsError, match="no setting 'shots'"):
        scored_suite("humaneval", shots=5)
    with pytest.raises(mb.SettingsError, match="not a scored suite"):
        scored_suite("latency")
