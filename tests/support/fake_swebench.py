"""Stands in for the Python that has mini-swe-agent and the harness. Verdicts are outputs recorded from the real one.

The agent takes the command `submit PATCH` as its last, and `fail` as one that fails. Files in the folder that
DOCKER_STATE names break things.
"""

import json
import os
import socket
import sys
from pathlib import Path

STATE = Path(os.environ["DOCKER_STATE"])
RECORDED = Path(__file__).parents[1] / "suites/swebench/recorded"


def read(name):
    return json.loads(Path(name).read_text())


def write(folder, name, text):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, name).write_text(text)


def ask(url, messages):
    body = json.dumps({"model": "model", "messages": messages, "tools": [{"type": "function"}]})
    head = f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", int(url.split(":")[2].split("/")[0]))) as connection:
        connection.sendall(f"POST /v1/chat/completions HTTP/1.0\r\n{head}\r\n\r\n{body}".encode())
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])


def converse(task, ours):
    messages = [{"role": "system", "content": "Work."}, {"role": "user", "content": task["problem_statement"]}]
    for _ in range(ours["agent"]["step_limit"]):
        if "error" in (reply := ask(ours["model"]["model_kwargs"]["api_base"], messages)):
            return {"exit_status": "BadRequestError", "submission": "", "exception_str": reply["error"]["message"]}
        messages.append(message := reply["choices"][0]["message"])
        if "tool_calls" not in message:
            return {"exit_status": "RepeatedFormatError", "submission": ""}
        command = json.loads(message["tool_calls"][0]["function"]["arguments"])["command"]
        if command.startswith("submit"):
            return {"exit_status": "Submitted", "submission": command.partition(" ")[2]}
        messages.append({"role": "tool", "content": f"<returncode>{int(command == 'fail')}</returncode>"})
    return {"exit_status": "LimitsExceeded", "submission": ""}


def agent():
    name = (task := read("task/test.jsonl"))["instance_id"]
    write(STATE, "agent-saw", json.dumps([task, dict(os.environ)]))
    write(f"out/{name}", f"{name}.traj.json", json.dumps({"info": converse(task, read("ours.yaml"))}))


def harness(run_id):
    (prediction,) = read("predictions.json")
    name, patch = prediction["instance_id"], prediction["model_patch"]
    if (STATE / "harness-crashes").exists():
        sys.exit(f"docker.errors.DockerException: no answer at {Path.cwd()}/socket by {os.environ['https_proxy']}")
    signs = {"absent.py": "inapplicable", "iter(int": "tests_timed_out", "return low": "tests_failed"}
    verdict = next((verdict for sign, verdict in signs.items() if sign in patch), "resolved")
    verdict = "tests_failed" if (STATE / f"broken-{name}").exists() else verdict
    for file in (RECORDED / verdict).iterdir():
        text = file.read_text()
        if file.name == "report.json":
            text = json.dumps({name: json.loads(text).popitem()[1]})
        write(f"logs/run_evaluation/{run_id}/model/{name}", file.name, text)


if "minisweagent.run.benchmarks.swebench" in sys.argv:
    agent()
else:
    harness(sys.argv[sys.argv.index("--run_id") + 1])
