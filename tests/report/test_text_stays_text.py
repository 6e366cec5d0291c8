"""Whatever a user, a model or a server writes is shown as written, in every medium, and does nothing."""

import contextlib
import html.parser
import io
import os
import subprocess
import sys
import types
import unicodedata
import warnings

import pytest
from hypothesis import example, given, settings, strategies as st
from markdown_it import MarkdownIt
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from metax_bench.language import Language
from metax_bench.report.canvas import CHINESE_FONTS, canvas, chinese_font, short
from metax_bench.report.console import show
from metax_bench.report.document import Bullets, Command, Document, Notice, Paragraph, Picture, Section, Table
from metax_bench.report.html import to_html
from metax_bench.report.markdown import escape, to_markdown
from metax_bench.text import number, one_line, printable

pytestmark = pytest.mark.usefixtures("real_figures")
PIECES = [
    *"|\\`*_~#<>&$![]()-+=:.'\" \n\t\r1a中",
    *("<script>alert(1)</script>", "<img src=x onerror=alert(1)>", "</title>", "<!--", "&amp;", "&#60;", "{{ 7 }}"),
    *("$x^$", "$$", "\\frac{", "../", "=1+1", "---", "===", "```", "1. ", "- ", "    ", "[a](b)", "[a]: b", "[^1]"),
    *("http://a.test/", "www.a.test", "[bold]", "[/]", ":smile:", "%s", "{0}", "\u3000", "\u00a0", "😀", "_a"),
    *("\x1b[2J", "\x1b]0;title\x07", "\x9b", "\x00", "\x85", "\u202e", "\u200f", "\u2028", "\ud800", "\ufeff"),
]
hostile = st.lists(st.sampled_from(PIECES) | st.characters(), min_size=1, max_size=6).map("".join).filter(one_line)


def document(text):
    table = Table(text, [text, text], [[text, text]], note=text)
    parts = [Paragraph(text), Bullets([text, text]), table, Picture("figure", text)]
    return Document(text, Language.EN, [Notice(text)], [Section(text, parts)])


class Page(html.parser.HTMLParser):
    """What a browser would find: the elements, and the text between them."""

    def __init__(self, markup):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes if name != "class"]))

    def handle_data(self, data):
        self.texts += filter(None, [one_line(data)])


def assert_stays_text(render, text, shown):
    plain, page = Page(render(document("WORD"))), Page(render(document(text)))
    assert plain.texts.count("WORD") >= 13
    assert page.elements == plain.elements
    assert page.texts == [shown if found == "WORD" else found for found in plain.texts]


def from_markdown(report):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(to_markdown(report))


@settings(max_examples=400)
@given(hostile)
def test_markdown(text):
    assert_stays_text(from_markdown, text, one_line(text))


@given(hostile)
def test_markdown_starts_no_formula(text):
    assert "$" not in escape(text).replace("\\\\", "").replace("\\$", "")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("https://a.test/v1 took 1.5 s, as ttft_ms shows", "https://a.test/v1 took 1.5 s, as ttft_ms shows"),
        # On GitHub, a bare address would take the backslash with it and leave the tag.
        ("http://a.test/<img src=x>", r"http\://a.test/\<img src=x\>"),
        ("www.a.test/<b>", r"www\.a.test/\<b\>"),
    ],
)
def test_an_address_is_a_link_only_if_it_holds_no_markup(text, written):
    assert escape(text) == written


def test_a_command_cannot_leave_its_block():
    command = "echo '\n```\n<b>'"
    page = Page(from_markdown(Document("T", Language.EN, [Command(command)], [])))
    assert [tag for tag, _ in page.elements] == ["h1", "pre", "code"]
    assert page.texts == ["T", one_line(command)]


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    (folder / "figure.png").write_bytes(b"")
    return folder


@given(text=hostile)
def test_html(figures, text):
    assert_stays_text(lambda report: to_html(report, figures), text, one_line(printable(text)))


def printed(parts, terminal=False):
    out = io.StringIO()
    out.isatty = lambda: terminal
    with contextlib.redirect_stdout(out):
        show(parts)
    return out.getvalue()


@given(hostile)
def test_console(text):
    report = document(text)
    out = printed([*report.lead, *report.sections[0].parts])
    assert out.count(one_line(text)) >= 10
    assert {letter for letter in out if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp")} == {"\n"}


def test_a_narrow_terminal_cuts_neither_a_figure_nor_a_command(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    command = "metax-bench verify reports/a-long-name-of-a-run\nsha256sum seal.json"
    table = Table("", ["Model", "首个回答时延", "n", "Range"], [["a-model", "未测得", "14,042", "1,000 – 2,000"]])
    out = printed([table, Command(command)], terminal=True)
    assert all(text in out for text in ("首个回答时延", "未测得", "14,042", "1,000 – 2,000", command))


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"\u6a21\u578b"), ("gbk", "模型".encode("gbk"))])
def test_console_in_a_narrow_locale(encoding, shown):
    program = (
        "from metax_bench.report.console import show; from metax_bench.report.document import Table;"
        r"show([Table('t', ['a', 'b'], [['\u6a21\u578b\U0001f600\x1b[2J', '1\u2020']])])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env={**os.environ, "PYTHONIOENCODING": encoding}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert shown + rb"\U0001f600\x1b[2J" in done.stdout and b"1*" in done.stdout


SUBJECT = types.SimpleNamespace(language=Language.ZH, attribution="simulated")


@settings(max_examples=6)
@given(names=st.lists(hostile, min_size=6, max_size=6))
@example(names=["$x^$", "\\frac{", "😀" * 200, "模型" * 100, "\x1b[2J\ud800", "_private"])
def test_figures(figures, names):
    with warnings.catch_warnings(action="error"), canvas(figures / "drawn.png", SUBJECT, height=3) as sheet:
        (axes,) = sheet.axes
        for row, name in enumerate(names):
            axes.barh(row, 1, label=short(name))
        axes.set_yticks(range(len(names)), map(short, names))
        axes.set_title(names[0])
        legend = axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    assert len(legend.get_texts()) == len(names)
    assert axes.get_position().width > 0.25
    assert not any(text.get_parse_math() or text.get_usetex() for text in sheet.figure.findobj(Text))


def test_a_chinese_font_that_came_after_matplotlibs_list_is_found(monkeypatch):
    if not (name := chinese_font()):
        pytest.skip("needs a Chinese font")
    files = {font.fname for font in fontManager.ttflist if font.name in CHINESE_FONTS}
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if font.fname not in files])
    assert chinese_font.__wrapped__() == name


def test_a_logarithmic_axis_shows_numbers(figures):
    with canvas(figures / "drawn.png", SUBJECT, columns=2, height=2, share_y=False) as sheet:
        sheet.axes[0].loglog([0.01, 10_000], [1, 1000])
        sheet.axes[1].semilogy([0, 1], [20, 60])
    labels = {text.get_text() for text in sheet.figure.findobj(Text)}
    assert {"0.01", "1,000", "30"} <= labels
    assert not any("$" in label for label in labels)


@given(hostile)
def test_printable_text_can_be_saved_and_needs_no_second_pass(text):
    assert printable(printable(text).encode().decode()) == printable(text)


@given(st.floats(), st.sampled_from(["", "share", "ms"]))
def test_any_number_can_be_shown(value, unit):
    assert 0 < len(number(value, unit)) < 30


@given(st.floats(1e-12, 1e18))
def test_a_number_keeps_three_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.0051)
