"""Users' tables, as people really save them."""

import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from metax_bench.config.files import read_saved_text
from metax_bench.config.rows import read_rows
from metax_bench.errors import SettingsError

COLUMNS = {"question": ("prompt",), "answer": ()}


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row.values for row in read_rows(Path(name), COLUMNS, ["question"])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer\n"Yes, 是?",007\n'),
        ("a.csv", '\ufeffQuestion,Answer,,\r\n"Yes, 是?",007,,\r\n,,,\r\n'),
        ("a.csv", "sep=;\nprompt;answer\nYes, 是?;007"),
        ("a.csv", 'My questions\n\nnote,answer,question\rx,007,"Yes, 是?"\r'),
        ("a.csv", 'question, answer\n\n"Yes, 是?", 007\nquestion, answer\n'),
        ("a.tsv", " QUESTION \tanswer\nYes, 是?\t007\n"),
        ("a.jsonl", '\ufeff{"question": "Yes, 是?", "answer": "007", "note": 1}\r\n\r\n'),
        ("a.json", '[\n {"Prompt": "Yes, 是?",\n  "answer": "007"}\n]'),
        ("a.txt", '{"question": "Yes, 是?", "answer": "007"}'),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(name, content):
    assert read(name, content) == [{"question": "Yes, 是?", "answer": "007"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", "question,answer\n", "no rows"),
        ("a.csv", "question,answer\nWho?,Müller\n".encode("cp1252"), "CSV UTF-8"),
        ("a.csv", "question,answer\nQ,1\nR,2\n合计：,3\n", "line 4 looks like a row of totals"),
        ("a.xls", b"", "Save it as .xlsx"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
        ("a.csv", "question,answer\nQ,1,000\n", "line 2 has more cells"),
        ("a.csv", "question,answer,\nQ,1,000,\n", "line 2 has more cells"),
        ("a.csv", 'question,answer\n"Q\n",1\n"R,2\n', "line 4 is not valid CSV"),
        ("a.csv", "question,answer\n,1\n", "line 2 has no question or prompt"),
        ("a.csv", "question,prompt\nQ,R\n", "both 'question' and 'prompt'"),
        ("a.jsonl", '{"question": "Q"}\n{"question": "R', "line 2"),
        ("a.jsonl", '{"question": "\\ud800"}', "line 1"),
        ("a.jsonl", '"Q"', "not a JSON object"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(name, content, cause):
    with pytest.raises(SettingsError, match=cause):
        read(name, content)


CELLS = st.text("a是,;\t|\"' \n\u2028=", min_size=1).filter(lambda text: text == text.strip())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.fixed_dictionaries({"question": CELLS, "answer": CELLS}), min_size=1), st.sampled_from(",;\t|"))
def test_what_was_written_is_read_back(rows, separator):
    writer = csv.DictWriter(text := io.StringIO(), list(COLUMNS), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert read("a.csv", text.getvalue()) == rows
    assert read("a.jsonl", "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)) == rows


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-16", "utf-8"])
def test_chinese_excel_and_notepad_are_read(encoding):
    saved = "question,answer\r\n中国的首都是哪里？,北京\r\n朱镕基是谁？,总理\r\n".encode(encoding)
    assert read("a.csv", saved) == [
        {"question": "中国的首都是哪里？", "answer": "北京"},
        {"question": "朱镕基是谁？", "answer": "总理"},
    ]


@pytest.mark.parametrize("text", ["GIF89a 是什么", '<meta charset="gbk">你好', "a\x1b[0m\x1b$B ~{ab~}", "\x01\x02é"])
def test_utf_8_is_read_as_such_whatever_it_resembles(text, capsys):
    Path("a.txt").write_bytes(text.encode())
    assert read_saved_text(Path("a.txt")) == text and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("台灣的首都是哪裡？,台北", "big5"),
        ("日本の首都はどこですか,東京", "cp932"),
        ("한국의 수도는 어디입니까,서울", "cp949"),
        ("Какая столица,Москва", "cp1251"),
        ("Who?,Müller", "utf-16-le"),  # without its mark
    ],
)
def test_another_countrys_text_is_not_taken_for_chinese(text, encoding):
    with pytest.raises(SettingsError, match="CSV UTF-8"):
        read("a.csv", f"question,answer\n{text}".encode(encoding))


def test_a_reading_as_gbk_is_announced(capsys):
    read("a.csv", "question\n水的化学式是什么？".encode("gbk"))
    assert "a.csv is read as GBK" in capsys.readouterr().err


def test_a_workbook_gives_what_was_typed_on_every_sheet_with_a_header():
    book = openpyxl.Workbook()
    typed = [(7, "000"), (0.5, "0%"), (0.1 + 0.2, "General"), (datetime.date(2026, 3, 1), "yyyy-mm-dd")]
    for row in (["My questions"], [], [None, "Question", "Answer"]):
        book.active.append(row)
    for value, form in typed:
        book.active.append([None, "Q", value])
        book.active.cell(book.active.max_row, 3).number_format = form
    for title, rows in {"Notes": [["question"], ["Ask Li"]], "More": [["answer", "prompt"], [], [3.0, "R"]]}.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    rows = read_rows(Path("a.xlsx"), COLUMNS)
    assert [row.values["answer"] for row in rows] == ["007", "50%", "0.3", "2026-03-01", "3"]
    assert rows[-1].where == "a.xlsx, sheet More, row 3"
