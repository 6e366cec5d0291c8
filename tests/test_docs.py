"""The manual is true: its commands and examples run, what it names exists, and its links lead somewhere."""

import dataclasses
import functools
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from common import ROOT

from metax_bench import plugins
from metax_bench.agent.options import CopilotOptions
from metax_bench.cli import commands
from metax_bench.client.target_file import read_target_file
from metax_bench.config.options import flag
from metax_bench.evidence.prices import read_prices
from metax_bench.study import read_study

MOST_WORDS = 21_262  # the length of the manual of 0.1.0, by `wc -w`
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for folder in (".", "docs", "examples", "benchmarks")
    for path in sorted((ROOT / folder).glob("*.md"))
    if path != ROOT / "benchmark.md"  # the bare command's report
}
MANUAL = {page: text for page, text in PAGES.items() if page.startswith("docs/")}
TRANSLATIONS = [page for page in PAGES if page.endswith(".zh-CN.md")]
OPTION = r"--[a-z][a-z\d-]*"
FOREIGN_OPTIONS = {"--log-output", "--api-key"}  # papermill's and vLLM's
# Names that the source builds from parts, examples, and other programs' names.
NOT_IN_SOURCE = re.compile("at_most_|at_least_|metax_|MY_|get_weather|set_timer|SYS_ADMIN")


def blocks(page, language=r"\w*"):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def lines(blocks):
    return "".join(blocks).replace("\\\n", "").splitlines()


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page], flags=re.MULTILINE | re.DOTALL)


def code_spans(page):
    return re.findall("`(.+?)`", prose(page))


def sources(*patterns):
    return [path for pattern in patterns for path in ROOT.glob(pattern)]


def on_the_simulator(page):
    return [block for block in blocks(page, "sh") if re.search(r"target (\w+=)?sim\b|-p evidence", block)]


@pytest.fixture
def shell(cli, monkeypatch):
    """A function that runs a line of the manual, and gives what it printed."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            return monkeypatch.chdir(*arguments)
        if program != "metax-bench":
            return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
        done = cli(*arguments)  # in this process, to save its start-up
        assert done.code == 0, f"{line}\n{done.err}"
        return done.out

    return run


def test_the_readmes_first_command_gives_the_output_that_it_shows(project, shell):
    def without_times(text):
        return re.sub(r"\d[\d.,]*", "N", text)

    shell(lines(blocks("README.md", "sh"))[0].rpartition(".venv/bin/")[2])
    (report,) = Path("reports").glob("latency-*/report.md")
    shown = lines(blocks("README.md", "text"))
    assert shown and all(without_times(line) in without_times(report.read_text("utf-8")) for line in shown)


@pytest.mark.slow
def test_the_tutorial_leads_to_a_published_study(shell, cli):
    printed = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGES["docs/tutorial.md"], re.MULTILINE | re.DOTALL):
        if language == "yaml":
            Path("study.yaml").write_text(block, "utf-8")
        else:
            printed += "".join(shell(line) or "" for line in lines([block]))
    *_, digest = re.findall(r"Seal to publish: (\w+)", printed)
    download = max(Path("site").glob("*.zip"), key=lambda path: path.stat().st_size)  # the study holds its runs
    shutil.unpack_archive(download, "downloaded")
    folder = min(Path("downloaded").rglob("seal.json"), key=lambda path: len(path.parts)).parent
    assert Path("site/index.html").exists() and cli("verify", folder, "--expect", digest).code == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if on_the_simulator(page) and not re.search("tutorial|zh-CN", page)]
)
def test_the_commands_of_a_page_run_in_order(page, project, shell):
    Path("my_program.py").touch()
    for line in lines(on_the_simulator(page)):
        shell(line)


@pytest.mark.parametrize("example", blocks("docs/library.md", "python"), ids=lambda code: code[-40:])
def test_the_librarys_examples_run(example, logged):
    exec(example, {})
    assert logged() and all(line["ok"] for line in logged())


@pytest.mark.parametrize(
    ("page", "read"),
    [
        ("docs/studies.md", read_study),
        ("docs/targets.md", read_target_file),
        ("docs/cost.md", lambda path: read_prices(["llm.example.com"], path)),
    ],
)
def test_a_pages_example_files_are_accepted(page, read):
    for example in blocks(page, "yaml"):
        Path("example.yaml").write_text(example, "utf-8")
        assert read(Path("example.yaml"))


def test_every_documented_command_and_option_exists(cli):
    @functools.cache
    def options(*command):
        helped = cli(*command, "--help")
        assert helped.code == 0, command
        return set(re.findall(OPTION, helped.out))

    for page in PAGES:
        for line in lines(blocks(page, "sh")):
            if line.startswith("metax-bench "):
                words = line.partition(" -- ")[0].split()[1:]
                command = words[:2] if words[0] == "run" else words[:1] if words[0] in commands() else []
                assert {word for word in words if word.startswith("--")} <= options(*command), line

    known = FOREIGN_OPTIONS | {flag(field) for field in dataclasses.fields(CopilotOptions)}
    known = known.union(*(options(name) for name in commands() if name != "run"))
    known = known.union(*(options("run", suite) for suite in plugins.installed("suites")))
    for page in PAGES:
        ours = " ".join(span for span in code_spans(page) if span.startswith(("--", "metax-", *commands())))
        assert set(re.findall(OPTION, ours)) - known == set(), page


def test_every_command_is_listed():
    assert [name for name in commands() if not re.search(f"`{name}[` ]", PAGES["docs/commands.md"])] == []


def test_the_names_in_the_manual_occur_in_the_source():
    """Those with an underscore, that is: fields, measurements, flags and variables."""
    of_tests = "tests/conftest.py", "tests/**/test_real_*.py"
    files = sources("metax_bench/**/*.py", "notebooks/*.ipynb", "benchmarks/*.py", *of_tests)
    source = "".join(path.name + path.read_text("utf-8") for path in files)
    names = re.compile(r"\b[a-z]+_[a-z_]+\b|\b[A-Z]+_[A-Z_]+\b")
    named = {(page, name) for page in MANUAL for name in names.findall(" ".join(code_spans(page)))}
    assert {(page, name) for page, name in named if name not in source and not NOT_IN_SOURCE.match(name)} == set()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor


def test_the_pages_that_the_code_cites_exist():
    for path in sources("metax_bench/**/*.py", "benchmarks/*.py", "notebooks/*.ipynb", "skills/**/*.md", "data/*.yaml"):
        assert set(re.findall(r"(?<![\w/])(?:\.\./)?(docs/[\w.-]+\.md)", path.read_text("utf-8"))) <= set(MANUAL), path


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_a_readme_lists_every_page_and_suite(readme):
    assert [page for page in MANUAL if f"({page})" not in PAGES[readme]] == []
    assert [suite for suite in plugins.installed("suites") if f"`{suite}`" not in PAGES[readme]] == []


def test_the_workflow_runs_the_readmes_test_command():
    (test_command,) = re.findall(r"^python3 .*bin/pytest.*", PAGES["README.md"], re.MULTILINE)
    assert test_command in (ROOT / ".github/workflows/test.yml").read_text("utf-8")


def test_the_readmes_commands_for_windows_are_those_for_linux():
    for_linux = "".join(blocks("README.md", "sh")[:2])
    respelt = for_linux.replace("python3", "python").replace(".venv/bin/", ".venv\\Scripts\\").replace("'", '"')
    assert blocks("README.md", "bat") == [respelt]


@pytest.mark.parametrize("page", TRANSLATIONS)
def test_a_translation_has_the_commands_of_its_original(page):
    assert blocks(page) == blocks(page.replace(".zh-CN", ""))


def test_the_manual_stays_short():
    assert sum(len(text.split()) for text in MANUAL.values()) <= MOST_WORDS
