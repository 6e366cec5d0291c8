"""A toy SWE-bench instance, patches for it, and a model that follows a script."""

import json
import re
import sys
from pathlib import Path

from mock_server import DONE, MockServer, delta, usage

IMAGE = "localhost/metax-toy:1"
SOURCE = "def clamp(x, low, high):\n    return max(low, x)\n"
TESTS = "from limits import clamp\n\n\ndef test_low():\n    assert clamp(-1, 0, 9) == 0\n"
STATEMENT = "STATEMENT-MARKER: clamp(12, 0, 9) gives 12."
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
FIX = ["cat limits.py", "sed -i 's/max(low, x)/min(high, max(low, x))/' limits.py", SUBMIT]
SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
git checkout HEAD test_limits.py
printf '\\n\\ndef test_high():\\n    assert clamp(12, 0, 9) == 9\\n' >> test_limits.py
: '>>>>> Start Test Output'
python3 -m pytest -rA test_limits.py
: '>>>>> End Test Output'
"""


def returning(expression, file="limits.py"):
    head = f"diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -1,2 +1,2 @@\n"
    return f"{head} def clamp(x, low, high):\n-    return max(low, x)\n+    return {expression}\n"


GOLD, RIGHT, WRONG = map(returning, ("min(high, max(low, x))", "sorted([low, x, high])[1]", "low"))
INAPPLICABLE, ENDLESS = returning("x", "absent.py"), returning("sum(iter(int, 1))")


def instance(name, **changes):
    return {
        "instance_id": name,
        "repo": "toy/limits",
        "version": "1",
        "problem_statement": f"{STATEMENT} [{name}]",
        "patch": GOLD,
        "image": IMAGE,
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "eval_script": SCRIPT,
        "FAIL_TO_PASS": ["test_limits.py::test_high"],
        "PASS_TO_PASS": ["test_limits.py::test_low"],
    } | changes


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return name


def write_predictions(name, patches, model="their/agent"):
    return write_lines(
        name, [{"instance_id": k, "model_name_or_path": model, "model_patch": patch} for k, patch in patches.items()]
    )


def items(folder):
    return {item["item"]: item for item in map(json.loads, Path(folder, "items.jsonl").read_bytes().splitlines())}


def statuses(folder):
    return {name: item["status"] for name, item in items(folder).items()}


def scripted(scripts):
    """For a MockServer. By instance, each step is a command, a reply of the server's, or a function that gives one."""

    def reply(seen):
        messages = seen.json["messages"]
        steps = scripts[re.search(r"\[([\w.-]+)\]", messages[1]["content"])[1]]
        step = steps[min(sum(message["role"] == "assistant" for message in messages), len(steps) - 1)]
        if not isinstance(step := step(seen) if callable(step) else step, str):
            return step
        if "tools" not in seen.json:
            return [delta(content=f"```mswea_bash_command\n{step}\n```"), delta("stop"), usage(100, 10), DONE]
        call = {"index": 0, "id": "c1", "function": {"name": "bash", "arguments": json.dumps({"command": step})}}
        return [delta(reasoning_content="Next."), delta(tool_calls=[call]), delta("tool_calls"), usage(100, 10), DONE]

    return reply


if __name__ == "__main__":  # serve the scripts that are given as JSON, until stdin closes
    with MockServer() as server:
        server.reply = scripted(json.loads(sys.argv[1]))
        print(server.url, flush=True)
        sys.stdin.read()
