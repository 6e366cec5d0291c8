"""Every API, streamed and whole, on two real servers, in a network namespace that has only loopback."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from common import ISOLATED, ROOT

WRITING = ["chat", "completions", "responses", "messages"]


@pytest.mark.parametrize(
    ("kind", "variable", "apis"),
    [
        ("llama", "METAX_TEST_LLAMA_SERVER", [*WRITING, "embeddings"]),
        ("llama", "METAX_TEST_LLAMA_SERVER", ["rerank"]),
        ("ollama", "METAX_TEST_OLLAMA", [*WRITING, "embeddings"]),
    ],
)
def test_each_api_answers_with_its_counts(kind, variable, apis):
    program, model = os.environ.get(variable), os.environ.get("METAX_TEST_GGUF")
    if not (program and model):
        pytest.skip(f"{variable} and METAX_TEST_GGUF name the server and its model")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    command = [*ISOLATED, sys.executable, ROOT / "tests/support/real_server.py", kind, program, model, *apis]
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=300)
    assert ended.returncode == 0, ended.stderr[-3000:]
    *writing, inputs_only = map(json.loads, ended.stdout.splitlines())
    assert [(line["completion_tokens"], bool(line["ttft_ms"])) for line in writing] == [(3, True), (3, False)] * (
        len(apis) - 1
    )
    assert inputs_only["endpoint"].endswith(apis[-1]) and inputs_only["prompt_tokens"] >= 15
    assert (inputs_only["ttft_ms"], inputs_only["completion_tokens"]) == (None, None)
