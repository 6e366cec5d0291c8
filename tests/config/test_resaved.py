"""Each suite's file, after a spreadsheet or a person has saved it again."""

from pathlib import Path

import pytest

import metax_bench as mb
from metax_bench.client.target_file import read_target_file
from metax_bench.config import settings
from metax_bench.errors import SettingsError
from metax_bench.suites.capacity.traffic.prompts import read_trace
from metax_bench.suites.fidelity.prompts import read_prompts
from metax_bench.suites.quality.metrics import exact

HEADER, ROW = ",Question,A,B,C,D,Answer", "0,Why?,a,b,c,d,B"


def saved(name, *lines, end="\n"):
    Path(name).write_bytes(end.join(lines).encode())
    return Path(name)


def items(suite, path, **more):
    return suite(data=path, **more).load(stand_in=False).items


def test_a_groups_spellings_are_one_group():
    groups = ["Café facts", "CAFÉ  FACTS", "Cafe\u0301 ｆａｃｔｓ", "C", "C++"]
    path = saved("a.csv", "question,answer,group", *(f"Q{n},A,{group}" for n, group in enumerate(groups)))
    expected = [*["Café facts"] * 3, "C", "C++"]
    assert [item.case["group"] for item in items(mb.Custom, path)] == expected
    assert [prompt.group for prompt in read_prompts(path)] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["timestamp,input_tokens", "2026/3/1 9:59:59,1200", "2026/03/01 10:00:00.5,8"],
        ["timestamp,input_tokens", "0.000000e+00,1.200000e+03", "1.500000e+00,8.000000e+00"],
        ["timestamp_s,input_tokens", "46082.25,1200", "46083.75,8"],
    ],
)
def test_a_trace_keeps_its_times_and_lengths(lines):
    assert [(row.at, row.input_tokens) for row in read_trace(saved("a.csv", *lines))] == [(0, 1200), (1.5, 8)]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["46082.375139", "46082.375151"], "Excel's days"),
        (["2026/3/1 9:00", "2026/3/1 9:01"], "line 2: the timestamp"),
        (["1/3/2026 09:00:12", "2/3/2026 09:00:12"], "line 2: the timestamp"),
    ],
)
def test_a_trace_with_doubtful_times_is_refused(times, cause):
    with pytest.raises(SettingsError, match=cause):
        read_trace(saved("a.csv", "timestamp,input_tokens", *(f"{time},8" for time in times)))


def test_an_answer_matches_however_its_accents_are_stored():
    assert exact("Caf\u00e9", "cafe\u0301").value and not exact("Cafe", "cafe\u0301").value


def test_a_line_that_powershell_appended_is_not_passed_over():
    Path(".env").write_bytes(b"A=1\r\n" + "MY_TARGET=sim\r\n".encode("utf-16-le"))
    with pytest.raises(SettingsError, match="line 2 has a NUL byte"):
        settings.variable("MY_TARGET")
    with pytest.raises(SettingsError, match="line 2 has a NUL byte"):
        read_prompts(Path(".env"))


def test_a_subjects_file_gives_the_same_questions():
    clean = items(mb.Mmlu, saved("a.csv", HEADER, ROW), shots=0)
    assert items(mb.Mmlu, saved("a.csv", f"{HEADER.upper()} ,", "  ", f"{ROW},", end="\r"), shots=0) == clean


@pytest.mark.parametrize("lines", [[",A,B,C,D,Answer", "0,a,b,c,d,B"], [HEADER, "0,,a,b,c,d,B"]])
def test_a_subjects_file_without_questions_is_refused(lines):
    with pytest.raises(SettingsError, match="not a question"):
        items(mb.Mmlu, saved("a.csv", *lines), shots=0)


def test_problems_are_read_with_any_line_end():
    path = saved("a.jsonl", *['{"question": "Q?", "answer": "#### 1"}'] * 2, end="\r")
    assert len(items(mb.Gsm8k, path)) == 2


@pytest.mark.parametrize("line", ["model: qwen", "launch: {command: serve}", "extra-body: {top_k: 1}"])
def test_a_targets_setting_that_lost_its_indentation_is_refused(line):
    with pytest.raises(SettingsError, match="Indent it under target"):
        read_target_file(saved("a.yaml", "target:", "  endpoint: sim", line))
    assert read_target_file(saved("a.yaml", "target:", "  endpoint: sim", "params: {}")).described.endpoint == "sim"
