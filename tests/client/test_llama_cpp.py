"""Against a real inference server, whose own counts and clock check ours."""

import json
import subprocess
import sys

import httpx2
import pytest

from metax_bench import CallError, MetaXClient, SettingsError


@pytest.fixture
def client(llama, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    with MetaXClient(llama.url, api_key_env="LLAMA_KEY") as client:
        yield client


def tokens_generated(llama):
    headers = {"Authorization": f"Bearer {llama.key}"}
    metrics = httpx2.get(llama.url.replace("/v1", "/metrics"), headers=headers, trust_env=False).text
    return next(
        int(line.split()[1]) for line in metrics.splitlines() if line.startswith("llamacpp:tokens_predicted_total")
    )


def test_the_notebooks_counts_and_times_are_the_servers(llama, project, monkeypatch, logged):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    (project / "llama.yaml").write_text(f"target: {{endpoint: '{llama.url}', credentials_ref: 'env:LLAMA_KEY'}}")
    before = tokens_generated(llama)
    parameters = "{target: llama.yaml, runs: 5, max_tokens: 24, out: run, prompt: Write a long story about the sea.}"
    command = ["-m", "papermill", "notebooks/benchmark.ipynb", "reports/benchmark.ipynb", "-y", parameters]
    subprocess.run([sys.executable, *command], check=True)

    calls, summary = logged(), json.loads((project / "run/summary.json").read_bytes())
    assert (summary["status"], summary["attribution"], len(calls)) == ("completed", "declared", 5)
    assert sum(call["completion_tokens"] for call in calls) == tokens_generated(llama) - before
    overheads = []
    for call in calls:
        theirs = call["server_timings"]
        assert call["prompt_tokens"] == theirs["prompt_n"] + theirs["cache_n"]
        assert (call["completion_tokens"], call["cache_read_tokens"]) == (theirs["predicted_n"], theirs["cache_n"])
        overheads.append(call["total_ms"] - theirs["prompt_ms"] - theirs["predicted_ms"])
        assert call["ttft_ms"] >= theirs["prompt_ms"]
    # Its clock leaves out HTTP, templating and tokenising, so ours is always a little longer.
    assert min(overheads) >= 0
    assert llama.key not in (project / "reports/benchmark.ipynb").read_text("utf-8")


def test_reasoning_comes_before_the_answer(client):
    question = [{"role": "user", "content": "What is 3 + 4?"}]
    thinking = {"chat_template_kwargs": {"think": True}, "thinking_budget_tokens": 4}
    result = client.chat(question, max_tokens=16, temperature=0, **thinking)
    assert result.reasoning and result.content
    assert result.record.ttft_ms < result.record.first_answer_ms


def test_a_tool_call_is_put_together(client):
    city = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
    shown = {"id": "1", "type": "function", "function": {"name": "local_time", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "user", "content": "Time in Oslo?"},
        {"role": "assistant", "content": "", "tool_calls": [shown]},
        {"role": "tool", "tool_call_id": "1", "content": "noon"},
        {"role": "assistant", "content": "It is noon."},
        {"role": "user", "content": "Time in Lima?"},
    ]
    tools = [{"type": "function", "function": {"name": "local_time", "description": "The time", "parameters": city}}]
    (call,) = client.chat(messages, tools=tools, max_tokens=48, temperature=0).tool_calls
    assert call["function"]["name"] == "local_time"
    assert json.loads(call["function"]["arguments"])["city"] in ("Oslo", "Lima")


def test_a_model_that_it_would_answer_for_all_the_same_is_refused(client):
    with pytest.raises(SettingsError, match=r"does not offer the model 'gpt'.*smollm2"):
        client.chat([{"role": "user", "content": "hi"}], model="gpt")


def test_its_refusal_is_logged_and_raised(client, logged):
    with pytest.raises(CallError, match="exceeds the available context"):
        client.chat([{"role": "user", "content": "word " * 9000}])
    assert logged()[0]["http_status"] == 400


def test_calls_sent_back_to_back_never_cross_its_unannounced_close(cli, client, llama):
    flags = ["--api-key-env", "LLAMA_KEY", "--prompt", "Hi", "--cache", "warm", "--max-tokens", 1]
    assert cli("--target", llama.url, "--runs", 30, *flags, "--json").json["counts"]["failed"] == 0
