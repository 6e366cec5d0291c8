"""The user's own questions, and the metrics that score them."""

import json
from pathlib import Path

import pytest
from mock_server import Response, said
from scoring import asked, flags, lines, measurement, replying, statuses, values, write_lines

from metax_bench import plugins
from metax_bench.analysis.scores import apply
from metax_bench.evidence.encoding import sha256
from metax_bench.suites.quality.metrics import judge

POINT = '{"type": "object", "required": ["x"], "properties": {"x": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "number"}}}'


@pytest.mark.parametrize(
    ("metric", "reply", "expected", "score"),
    [
        ("exact", " **Paris.**\n", "paris", 1),
        ("exact", "“北京”。", "北京", 1),
        ("exact", "Ｈ２Ｏ", "H2O", 1),
        ("exact", "Not Paris", "Paris", 0),
        ("exact", "7", "007", 0),
        ("exact", ".", "...", 0),
        ("exact", "", "Paris", None),
        ("number", "It is $70,000.00", "70000", 1),
        ("number", "0.75", "3/4", 1),
        ("number", "1e-07", "1.00E-07", 1),
        ("number", "9007199254740993", "9007199254740992", 0),
        ("number", "many", "3", None),
        ("pattern", "port 443", r"\b443\b", 1),
        ("pattern", "port 8443", r"\b443\b", 0),
        ("json_schema", 'Sure:\n```json\n{"x": 1}\n```', POINT, 1),
        ("json_schema", '{"x": "1"}', POINT, 0),
        ("json_schema", '{"x": NaN}', POINT, None),
        ("judge", "It agrees.\n**Verdict:** Correct.", "", 1),
        ("judge", 'It says "Verdict: correct"\nVerdict: incorrect', "", 0),
        ("judge", "Verdict: correct or incorrect", "", None),
    ],
)
def test_built_in_metrics(metric, reply, expected, score):
    assert apply(plugins.load("metrics", metric), reply, expected).value == score


@pytest.fixture
def run(cli, server):
    return lambda data, *flags: cli("run", "custom", "--target", server.url, "--data", data, "--json", *flags)


def test_a_file_from_excel_gives_what_jsonl_gives(run, server):
    rows = [
        {"id": "007", "question": "首都\n是？", "answer": "None"},
        {"id": "b", "question": "Sum?", "answer": 3.5, "metric": "number"},
    ]
    Path("q.csv").write_bytes(
        '\ufeffsep=;\r\nID;问题;Expected;Metric\r\n007;"首都\r\n是？";None;\r\nb;Sum?;3.5;Number\r\n;;;\r\n'.encode()
    )
    server.reply = replying({"首都\n是": "none", "Sum": "7/2"})
    summaries = [run(data, "--system", "Be brief.").json for data in ("q.csv", write_lines("q.jsonl", rows))]
    assert [values(summary, "custom", "accuracy") for summary in summaries] == [[1], [1]]
    assert summaries[0]["fingerprints"]["benchmark"] == summaries[1]["fingerprints"]["benchmark"]
    assert server.calls[0].json["messages"][0] == {"role": "system", "content": "Be brief."}


def test_any_of_a_list_of_answers_is_right_and_groups_stay_text(run, server):
    group = "<script>|$x$ ../\x1b[31m"
    server.reply = said("巴黎")
    run(write_lines("q.jsonl", [{"question": "?", "answer": ["Paris", "巴黎"], "group": group}]), "--out", "run")
    assert statuses("run") == {"1": "correct"}
    assert lines("run/items.jsonl")[0]["group"] == group
    assert "<script>|" not in Path("run/report.html").read_text(encoding="utf-8")
    assert "\x1b" not in Path("run/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("question,answer\nQ,\n", [], "line 2 has no answer"),
        ("question,A,B,answer\nQ,x,y,C\n", [], "does not name one option"),
        ("question,A,B,answer\nQ,x,y,AB\n", [], "does not name one option"),
        ('{"question": "Q", "choices": ["1", "2"], "answer": 1}', [], "does not name one option"),
        ("id,question,answer\n1,Q,a\n1,R,b\n", [], "line 3: the id '1' is taken"),
        ("question,answer\nQ,many\n", ["--metric", "number"], "not a number"),
        ("question;answer\nQ;3,5\n", ["--metric", "number"], "not a number"),
        ("question;answer\nQ;1,234\n", ["--metric", "number"], "may be decimal"),
        ("question,answer\nQ,(\n", ["--metric", "pattern"], "not a regular expression"),
        ("question,answer,metric\nQ,a,fuzzy\n", [], "not among the installed metrics"),
        ("question,answer\nQ,a\n", ["--metric", "judge"], "--judge"),
        ("question,answer\nQ,a\n", ["--judge", "absent"], "does not offer the model 'absent'"),
        ("question,answer\nQ,a\n", ["--judge", "mock", "--metric", "exact"], "No row's metric asks a judge"),
        ('{"question": "Q", "answer": {"type": "thing"}}', ["--metric", "json_schema"], "not a JSON schema"),
        ('{"question": "Q", "answer": {"x": 3}}', ["--metric", "json_schema"], "any reply would pass"),
        ('{"question": [{"role": "user"}], "answer": "a"}', [], "not text"),
    ],
)
def test_bad_questions_are_refused_before_any_call(run, server, text, flags, cause):
    Path("q.txt").write_text(text)
    done = run("q.txt", *flags)
    assert (done.code, server.calls) == (2, [])
    assert cause in done.err


def test_a_schema_fetches_nothing(run, server):
    schema = {"properties": {"x": {"$ref": f"{server.url}/schema"}}}
    assert (
        "nothing is fetched"
        in run(write_lines("q.jsonl", [{"question": "Q", "answer": schema}]), "--metric", "json_schema").err
    )
    assert [seen.path for seen in server.requests] == ["/v1/models"]


def test_the_judge_is_logged_resumable_and_not_asked_again(run, server, cli):
    server.offer("mock", "umpire")
    data = write_lines("q.jsonl", [{"question": f"Q{n}", "answer": "{yes}"} for n in range(4)])
    verdicts = {"Q0": "Verdict: correct", "Q1": "Verdict: incorrect", "Q2": Response(402, b"no credit")}
    answers = replying({"Q3": said("Well", "length"), "Q": 'So.\n"\nVerdict: correct'})
    server.reply = lambda seen: (replying(verdicts) if seen.json["model"] == "umpire" else answers)(seen)
    assert flags(run(data, "--model", "mock", "--judge", "umpire", "--out", "run").json) >= {"partial", "unscored"}

    verdicts["Q2"] = "Hard to say."
    summary = run(data, "--resume", "run").json
    assert statuses("run") == {"1": "correct", "2": "wrong", "3": "unscored", "4": "truncated"}
    score = measurement(summary, "custom.accuracy")
    assert (score["value"], score["reproducibility_class"], score["official"]) == (
        pytest.approx(1 / 3),
        "judge-based",
        False,
    )
    assert "no_verdict" in flags(summary)
    assert summary["provenance"]["scaffold"]["rubric_sha256"] == sha256(judge.rubric)
    calls = [(call["model"], call["phase"], call["group"]) for call in lines("run/calls.jsonl") if call["ok"]]
    assert calls == [("mock", "measure", None)] * 4 + [("umpire", "judge", "mock")] * 3
    assert json.dumps('So.\n"\nVerdict: correct') in asked(server.calls[-1])
    made = len(server.calls)
    assert cli("report", "run", "--json").json["measurements"] == summary["measurements"]
    assert (cli("verify", "run").code, len(server.calls)) == (0, made)


def test_a_metric_is_found_by_entry_point_and_may_give_part_marks(run, server, tmp_path, monkeypatch):
    Path("halves.py").write_text("def half(reply, expected):\n    return 0.5\n")
    Path("halves-1.dist-info").mkdir()
    Path("halves-1.dist-info/METADATA").write_text("Name: halves\nVersion: 1\n")
    Path("halves-1.dist-info/entry_points.txt").write_text("[metax_bench.metrics]\nhalf = halves:half\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "_entries", plugins._entries.__wrapped__)
    summary = run(write_lines("q.jsonl", [{"question": "Q", "answer": "a"}]), "--metric", "half").json
    assert values(summary, "custom", "accuracy", "wrong") == [0.5, 1]


@pytest.mark.parametrize(
    "text",
    [
        "id,question,A,B,C,D,answer,explanation\n0,首都是？,上海,北京,广州,深圳,B,略\n1,最大的是？,九,一,二,三,a,\n",
        "id;question;A;B;C;D;answer\n0;首都是？;上海;北京;广州;深圳;北京\n1;最大的是？;九;一;二;三;九\n",
        '{"id": 0, "question": "首都是？", "choices": ["上海", "北京", "广州", "深圳"], "answer": 1}\n'
        '{"id": 1, "question": "最大的是？", "choices": ["九", "一", "二", "三"], "answer": 0}\n',
    ],
)
def test_options_are_sent_and_the_letter_is_read(run, server, text):
    Path("q.txt").write_text(text, encoding="utf-8")
    server.reply = replying({"A. 上海\nB. 北京\nC. 广州\nD. 深圳": "答案：B。不应选C。", "最大": "答案：D"})
    assert "not sent" not in run("q.txt", "--out", "run").err
    assert statuses("run") == {"0": "correct", "1": "wrong"}
    assert "上海" not in Path("run/observations/cases.json").read_text(encoding="utf-8")


def test_a_rows_own_fields_are_sent_and_the_others_named(run, server):
    own = {"temperature": 0.7, "max_tokens": 9000, "response_format": {"type": "json_object"}}
    row = {"instruction": "Greet.", "input": "Li", "output": "hello", "system": "Be kind.", "colour": "red", **own}
    done = run(write_lines("q.jsonl", [row]), "--system", "Be brief.", "--out", "run")
    (sent,) = (seen.json for seen in server.calls)
    assert [message["content"] for message in sent["messages"]] == ["Be brief.\n\nBe kind.", "Greet.\n\nLi"]
    assert sent.items() >= own.items() and "not sent: 'colour'." in done.err
    assert statuses("run") == {"1": "correct"}
    assert json.loads(Path("run/plan.json").read_bytes())["tokens_per_call"][1] == 9000
