"""The Claude Code Skill and plugin."""

import json
import re
import shlex
import sys
from pathlib import Path

import yaml
from common import ROOT

from metax_bench import __version__
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

SKILL = ROOT / "skills/metax-bench"
PAGES = {page.name: page.read_text(encoding="utf-8") for page in sorted(SKILL.glob("*.md"))}


def test_every_command_runs_in_a_project_that_init_made(cli, monkeypatch):
    assert cli("init", ".").code == 0
    assert {page.name for page in Path(".claude/skills/metax-bench").iterdir()} == set(PAGES)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", "\n".join(PAGES.values()), re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"sh"}

    blanks = {"MODEL_A": "sim-fast", "MODEL_B": "sim-large", "PROGRAM": shlex.join([sys.executable, "-c", ""])}
    blanks |= dict.fromkeys(("TARGET_A", "TARGET_B"), "target.yaml")
    with simulator(SimSettings(time_scale=0.02)) as url:
        Path("target.yaml").write_text(f"target: {{endpoint: '{url}', model: sim-fast}}")
        Path("data/thresholds.yaml").write_text("latency.success_rate: {min: 1}")  # timings would make this flaky
        monkeypatch.setenv("METAX_TARGET", "target.yaml")
        for line in "".join(block for _, block in blocks).splitlines():
            assert "--target" not in re.sub(r"--target \w+=TARGET_\w", "", line)  # only the user names one
            program, *arguments = shlex.split(re.sub("|".join(blanks), lambda found: blanks[found[0]], line))
            assert program == "metax-bench"
            done = cli(*arguments)
            assert done.code == 0, f"{line}\n{done.out}\n{done.err}"
    assert len(list(Path("reports").glob("*/seal.json"))) >= 5


def test_the_skill_names_real_flags_and_pages_and_approves_nothing_paid():
    _, front, body = PAGES["SKILL.md"].split("---\n", 2)
    about = yaml.safe_load(front)
    assert about["name"] == SKILL.name and len(about["description"]) <= 1024
    assert set(re.findall(r"Bash\(metax-bench (\w+)", about["allowed-tools"])) <= {"doctor", "list", "verify"}
    assert set(re.findall(r"\]\((.+?)\)", body)) == set(PAGES) - {"SKILL.md"}

    checks = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("metax_bench/**/wording.py"))
    flags = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `.*? \|", "".join(PAGES.values()), re.MULTILINE)))
    assert flags and [flag for flag in flags if not re.search(rf'"{flag}[."]', checks)] == []


def test_the_plugin_and_its_listing_agree_and_installing_copies_only_the_skill():
    plugin = json.loads((ROOT / ".claude-plugin/plugin.json").read_bytes())
    (listed,) = json.loads((ROOT / ".claude-plugin/marketplace.json").read_bytes())["plugins"]
    assert all(listed[key] == plugin[key] for key in ("name", "version", "description", "mcpServers"))
    assert plugin["version"] == __version__
    assert plugin["mcpServers"]["metax"]["env"] == {"GITEE_AI_TOKEN": "${GITEE_AI_TOKEN}"}
    # Claude Code copies a plugin's whole source into its cache. From the checkout's root, that would take .env along.
    assert ROOT / listed["source"] == SKILL.parent and [SKILL.parent / path for path in listed["skills"]] == [SKILL]
