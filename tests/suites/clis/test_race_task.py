"""Reading a classification task, and reading an answer to it."""

import json

import pytest
from common import ROOT
from hypothesis import given, strategies as st

from metax_bench import SettingsError
from metax_bench.suites.clis.tables import read_label
from metax_bench.suites.clis.task import read_task

LABELS = ["bug", "feature request", "正面", "1"]


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ('{"label":"bug"}', "bug"),
        ('Sure:\n```json\n{\n  "why": "x",\n  "label": " Feature  Request"\n}\n```', "feature request"),
        ('{"label": "\\u6b63\\u9762"}', "正面"),
        ('{"label": 1}', "1"),
        ('{"label": "bug"} so {"label": "BUG"}', "bug"),
        ('{"label": "正面"}?</think>{"label": "bug"}', "bug"),
        ('<think>{"label": "bug"}', None),
        ('{"label": "bug"} or {"label": "正面"}', None),
        ('{"label": "bug", "label": "正面"}', None),
        ('{"label": "bugs"}', None),
        ('{"label": "bug', None),
        ('{"properties": {"label": {"enum": ["bug"]}}}', None),
        ("bug", None),
    ],
)
def test_the_pass_rule(answer, label):
    assert read_label(answer, LABELS) == label


@given(st.text().map(lambda text: " ".join(text.split())).filter(bool), st.booleans())
def test_any_label_is_read_back(label, escaped):
    assert read_label(json.dumps({"label": label}, ensure_ascii=escaped), [label]) == label


@given(st.lists(st.sampled_from(['{"label":', '"', "\\", "u12", "bug", "}", ",", "\n", "</think>"])).map("".join))
def test_any_answer_gives_a_label_or_none(answer):
    assert read_label(answer, LABELS) in (None, "bug")


def test_the_built_in_task_is_balanced():
    task = read_task(ROOT / "data/triage.csv", "")
    assert [sum(case.label == label for case in task.cases) for label in task.labels] == [3] * 4


def test_a_limit_keeps_all_labels_and_spellings_are_one_label(tmp_path):
    path = tmp_path / "task.csv"
    path.write_text('\ufeffMy task\n\n文本;标签\n"好 {text}; 很好";Good\n差;bad \n行;ｇｏｏｄ.\n', "utf-8")
    task = read_task(path, "Judge {it}.", limit=1)
    assert (task.labels, task.cases) == (["bad", "Good"], [("1", "好 {text}; 很好", "Good")])
    assert task.prompt(task.cases[0].text).startswith("Judge {it}.\n")
    assert [case.label for case in read_task(path, "").cases] == ["Good", "bad", "Good"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"text": "a", "label": 0}, {"text": "b", "label": 0}], "only one label"),
        ([{"text": "a", "label": 0}, {"text": "b"}], "line 2 has no label"),
        ([{"text": "a", "label": ["x"]}], "line 1: the label is a list"),
        (
            [{"id": 7, "text": "a", "label": 0}, {"id": "7", "text": "b", "label": 1}],
            "line 2: the id '7' is used twice",
        ),
    ],
)
def test_a_bad_task_names_the_cause(tmp_path, rows, cause):
    (tmp_path / "task.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(SettingsError, match=cause):
        read_task(tmp_path / "task.jsonl", "")
