"""A study sweeps the flags of a real llama.cpp server over real SSH."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from common import ROOT
from ssh_server import sshd  # noqa: F401

import metax_bench as mb
from metax_bench.verify import verify

FILE = """\
targets:
  llama:
    hardware: {{card: CPU thread, cards: "{{t}}", price_per_card_hour: 1, currency: XTS}}
    launch:
      ssh: {ssh}
      command: >
        {program} -m {model} --chat-template-file {template} --alias {alias} --host 127.0.0.1 --port {{port}}
        -c 1024 --no-webui --offline -np {{np}} -t {{t}}
      sweep: {{np: [1, 2, many], t: [1, 2]}}
runs:
  - {{suite: capacity, shapes: [40/4], concurrency: [1, 2], runs: 5, ignore_eos: true, limit: [success_rate=1]}}
"""


def test_the_best_flags_are_named_and_no_process_is_left(sshd, cli):  # noqa: F811
    program, model = os.environ.get("METAX_TEST_LLAMA_SERVER"), os.environ.get("METAX_TEST_GGUF")
    if not (program and model):
        pytest.skip("no llama.cpp: METAX_TEST_LLAMA_SERVER and METAX_TEST_GGUF name the server and its model")
    files = {"program": program, "model": model, "template": ROOT / "tests/support/chatml.jinja"}
    quoted, alias = {name: shlex.quote(str(path)) for name, path in files.items()}, f"swept-{os.urandom(4).hex()}"
    Path("study.yaml").write_text(FILE.format(ssh=sshd.ssh, alias=alias, **quoted))

    ended = cli("study", "study.yaml", "--out", "out")

    folder = mb.RunFolder("out")
    summary, page = folder.summary, folder.markdown_file.read_text("utf-8")

    def values(name):
        return {each.target: each.value for each in summary.measurements if each.name == f"study.{name}"}

    costs = values("cost_per_million_tokens")
    assert (ended.code, list(costs)) == (0, ["llama-np1-t1", "llama-np1-t2", "llama-np2-t1", "llama-np2-t2"])
    (best,) = (name for name, holds in values("best_flags").items() if holds)
    flags = folder.plan.targets[best].launch.flags
    assert costs[best] == min(costs.values()) and all(values("ready_s")[name] > 0 for name in costs)
    assert f"The best flags of llama under the limits are np={flags['np']}, t={flags['t']}." in page
    assert [name for name, failed in values("failed").items() if failed] == ["llama-np_many-t1", "llama-np_many-t2"]
    assert 'did not start: error while handling argument "-np"' in page and "open failed" not in page
    assert all(run.plan.target.launch.tunnel for run in folder.runs().values()) and verify(folder).verdict == "verified"
    running = subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, text=True, check=True).stdout
    assert alias not in running and str(sshd.home / "ssh_config") not in running
