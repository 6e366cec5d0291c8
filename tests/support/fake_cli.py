"""A stand-in for a coding CLI. It finds its endpoint and prints its answer as the real one of its name does.

`behaviour.json` beside it says what else to do, and it appends what it met to `seen.jsonl`.
"""

import http.client
import json
import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

program = Path(sys.argv[0])
name, home, env = program.name, Path(os.environ["HOME"]), os.environ
if "--version" in sys.argv:
    sys.exit(print(f"{name} 9.8.7."))

told = json.loads(program.with_name("behaviour.json").read_bytes())
prompt = sys.stdin.buffer.read().decode()
model = next(argument[8:] for argument in sys.argv if argument.startswith("--model="))
messages = [{"role": "system", "content": "hidden " * 100}, {"role": "user", "content": told.get("prompt", prompt)}]
seen = {"argv": sys.argv, "env": dict(env), "cwd": str(Path.cwd()), "prompt": prompt, "replies": [], "pids": []}
seen["files"] = {path.name: path.read_text("utf-8") for path in [*home.iterdir(), *Path.cwd().iterdir()]}

if name == "codex":
    provider = tomllib.loads(seen["files"]["config.toml"]).get("model_providers", {}).get("recorder", {})
    url, key, path, body = provider.get("base_url"), env.get("RECORDER_KEY"), "/v1/responses", {"input": messages}
elif name == "copilot":
    url, key, path = env.get("COPILOT_PROVIDER_BASE_URL"), env.get("COPILOT_PROVIDER_API_KEY"), "/v1/chat/completions"
    body = {"messages": messages, "temperature": 1, "stream_options": {"include_usage": True}}
else:
    url, key, path = env.get("ANTHROPIC_BASE_URL"), env.get("ANTHROPIC_API_KEY"), "/v1/messages?beta=true"
    body = {"messages": messages, "max_tokens": 100}


def note():
    with program.with_name("seen.jsonl").open("a") as file:
        print(json.dumps(seen), file=file)


def ask(change):
    connection = http.client.HTTPConnection(url.split("/")[2])
    sent = json.dumps({"model": model, "stream": True, **body, **change.get("body", {})})
    headers = {"Authorization": f"Bearer {change.get('key', key)}", "X-Own": "1", "anthropic-version": "2023-06-01"}
    connection.request("POST", change.get("path", path), sent, headers)
    response = connection.getresponse()
    try:
        data, whole = response.read(), True
    except http.client.IncompleteRead as error:
        data, whole = error.partial, False
    seen["replies"].append([response.status, data.decode(), whole, dict(response.headers)])
    events = [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: {")]
    deltas = [event.get("delta") or (event.get("choices") or [{}])[0].get("delta") or "" for event in events]
    return "".join(d if isinstance(d, str) else d.get("content") or d.get("text") or "" for d in deltas)


answers = [ask(change) for change in told.get("requests", [{}]) if url]
if "renew" in told:
    (home / "auth.json").write_text(told["renew"])
if "linger" in told:
    for detached in told["linger"]:
        sleeper = [sys.executable, "-c", "import time; time.sleep(300)"]
        seen["pids"].append(subprocess.Popen(sleeper, start_new_session=detached).pid)
note()
time.sleep(told.get("sleep", 0))
if "crash" in told:
    sys.exit(told["crash"].format(key=key, cwd=Path.cwd(), program=program, **env))
if url and answers and seen["replies"][-1][0] != 200:
    sys.exit(f"HTTP {seen['replies'][-1][0]}")

answer = told.get("answer", "".join(answers[-1:])).replace("<PROMPT>", prompt).replace("<CWD>", seen["cwd"])
counts = told.get("usage", [0] * 5)  # input, cache read, cache write, output, reasoning
print("a line that is not JSON")
if name == "codex":
    names = "input_tokens cached_input_tokens cache_write_input_tokens output_tokens reasoning_output_tokens"
    print(json.dumps({"type": "item.completed", "item": {"type": "error", "message": "only a warning"}}))
    print(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": answer}}))
    print(json.dumps({"type": "turn.completed", "usage": dict(zip(names.split(), counts, strict=True))}))
elif name == "copilot":
    names = "inputTokens cacheReadTokens cacheWriteTokens outputTokens reasoningTokens"
    usage_file = next(argument.partition("=")[2] for argument in sys.argv if argument.startswith("--usage-output"))
    usage = dict(zip(names.split(), counts, strict=True))
    Path(usage_file).write_text(json.dumps({"modelMetrics": {model: {"usage": usage}}}))
    print(json.dumps({"type": "assistant.message", "data": {"content": answer}}))
else:
    total, read, write, output, reasoning = counts
    usage = {"input_tokens": total - read - write, "cache_read_input_tokens": read, "output_tokens": output}
    usage |= {"cache_creation_input_tokens": write, "output_tokens_details": {"thinking_tokens": reasoning}}
    print(json.dumps({"is_error": False, "result": answer, "usage": usage}))
