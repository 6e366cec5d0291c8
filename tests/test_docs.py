"""The documentation's commands and examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest
from common import ROOT

from metax_bench import SettingsError, plugins
from metax_bench.cli import commands
from metax_bench.suites.quality.sandbox import find_sandbox

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def runnable(page):
    """The blocks that need nothing but the simulator."""
    return [block for block in blocks(page, "sh") if re.search(r"target sim\b|-p evidence", block)]


@pytest.mark.skipif(not shutil.which("bash"), reason="the commands are written for a POSIX shell")
@pytest.mark.parametrize("page", sorted(filter(runnable, PAGES)))
def test_the_commands_of_a_page_run_in_order(page, project, cli, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    shutil.copytree(ROOT / "reports/example", project / "reports/example")
    for line in "".join(runnable(page)).replace("\\\n", "").splitlines():
        if "humaneval" in line and not has_sandbox():
            continue
        if line.startswith("metax-bench ") and "$" not in line:  # in this process, to save its start-up
            done = cli(*shlex.split(line, comments=True)[1:])
            assert done.code == 0, f"{line}\n{done.err}"
        else:
            subprocess.run(["bash", "-c", line], check=True)


def has_sandbox():
    try:
        return bool(find_sandbox())
    except SettingsError:
        return False


@pytest.mark.parametrize(
    "example", blocks("docs/library.md", "python") + blocks("docs/requests.md", "python"), ids=lambda code: code[:20]
)
def test_the_librarys_examples_run(example, logged):
    exec(example, {})
    assert logged() and all(line["ok"] for line in logged())


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_documented_command_and_flag_exists(page, cli):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("metax-bench "):
            words = line.split()[1:]
            command = words[:2] if words[0] == "run" else words[:1] if words[0] in commands() else []
            helped = cli(*command, "--help")
            assert helped.code == 0 and all(flag in helped.out for flag in re.findall(r" (--[a-z-]+)", line)), line


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor


def test_the_readmes_list_every_page_and_suite_and_agree_on_their_commands():
    for readme in ("README.md", "README.zh-CN.md"):
        assert all(f"({page})" in PAGES[readme] for page in PAGES if page.startswith("docs/"))
        assert all(f"`{suite}`" in PAGES[readme] for suite in plugins.installed("suites"))
    assert blocks("README.md", "sh") == blocks("README.zh-CN.md", "sh")
    (test_command,) = re.findall(r"^python3 .*bin/pytest.*", PAGES["README.md"], re.MULTILINE)
    assert test_command in (ROOT / ".github/workflows/test.yml").read_text("utf-8")
