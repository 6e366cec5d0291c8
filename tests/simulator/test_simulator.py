"""The simulator, as our client and other programs see it."""

import asyncio
import socket
import subprocess
import sys

import httpx2
import openai
import psutil
import pytest

from metax_bench import CallError, MetaXClient
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

QUESTION = [{"role": "user", "content": "Say something."}]


@pytest.fixture(scope="module")
def url():
    with simulator(SimSettings(jitter=0, slowdown=0.5)) as url:
        yield url


def control(url, route, **post):
    return httpx2.request("POST" if post else "GET", url.replace("/v1", route), trust_env=False, **post).json()


def test_our_times_are_never_shorter_than_its_true_times(url):
    with MetaXClient(url) as client:
        records = [client.chat(QUESTION, "sim-fast", max_tokens=8).record for _ in range(9)]
    truths = {truth["id"]: truth for truth in control(url, "/truth")}
    for field in ("ttft_ms", "total_ms"):
        assert all(getattr(record, field) > truths[record.response_id][field] - 0.1 > 0 for record in records)


def test_models_differ_and_one_reasons(url):
    with MetaXClient(url) as client:
        fast, large = (client.chat(QUESTION, model, max_tokens=1).record for model in ("sim-fast", "sim-large"))
        thought = client.chat(QUESTION, "sim-reasoning", max_tokens=50)
    assert fast.ttft_ms >= 40 and large.ttft_ms >= 120
    assert (thought.record.reasoning_tokens, thought.record.finish_reason) == (48, "length")
    assert thought.record.first_answer_ms > thought.record.ttft_ms and thought.reasoning and thought.content


def test_it_slows_under_load(url):
    async def together(client):
        return await asyncio.gather(*(client.achat(QUESTION, "sim-fast", max_tokens=40) for _ in range(9)))

    with MetaXClient(url) as client:
        assert max(result.record.total_ms for result in asyncio.run(together(client))) > 3 * (40 + 39 * 2)


def test_jitter_and_faults_follow_the_seed():
    def outcomes(seed):
        with simulator(SimSettings(seed=seed, time_scale=0, faults="http_500=0.5")) as url:
            ask = {"model": "sim-fast", "messages": QUESTION}
            return ["error" in control(url, "/v1/chat/completions", json=ask) for _ in range(16)]

    assert outcomes(1) == outcomes(1) != outcomes(2)


@pytest.mark.parametrize(
    ("fault", "kind"),
    {
        "http_429": "rate_limit",
        "http_500": "server",
        "stream_error": "stream_error",
        "truncate": "truncated",
        "empty": "empty",
        "stall": "timeout",
    }.items(),
)
def test_each_fault_is_seen_for_what_it_is(url, fault, kind):
    control(url, "/script", json=[{"content": "one two three four", "fault": fault}])
    with MetaXClient(url, timeout_s=1.5) as client, pytest.raises(CallError) as caught:
        client.chat(QUESTION, "sim-fast")
    assert caught.value.record.error_kind == kind


def test_the_command_serves_the_plain_sdk():
    command = [sys.executable, "-m", "metax_bench", "sim", "--time-scale", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            http = httpx2.Client(trust_env=False)
            sdk = openai.OpenAI(base_url=child.stdout.readline().strip(), api_key="none", http_client=http)
            whole = sdk.chat.completions.create(model="sim-fast", messages=QUESTION)
            chunks = sdk.chat.completions.create(model="sim-fast", messages=QUESTION, stream=True)
            assert whole.choices[0].message.content == "".join(c.choices[0].delta.content or "" for c in chunks)
            assert whole.usage.completion_tokens == 128
        finally:
            child.terminate()


def test_it_ends_with_a_parent_that_is_killed():
    program = "import metax_bench as mb; client = mb.MetaXClient('sim'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert children and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.fixture
def sdk(sim_url):
    with openai.OpenAI(base_url=sim_url, api_key="none", max_retries=0) as sdk:
        yield sdk


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_completions_are_the_same_streamed_and_whole(sdk):
    ask = {"model": "sim-fast", "prompt": "Once upon a time", "max_tokens": 5}
    whole = sdk.completions.create(**ask)
    *chunks, last = sdk.completions.create(**ask, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text != ""
    assert last.usage == whole.usage and (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (4, 5)


def test_it_embeds_and_reranks(sdk, sim_url):
    texts = ["blue sky", "red fish swim", "red fish"]
    packed = sdk.embeddings.create(model="sim-fast", input=texts)
    plain = sdk.embeddings.create(model="sim-fast", input=texts[2], encoding_format="float")
    assert packed.usage.prompt_tokens == 7 and packed.data[2].embedding == pytest.approx(plain.data[0].embedding)
    ranked = control(sim_url, "/v1/rerank", json={"model": "sim-fast", "query": "red fish", "documents": texts})
    assert [result["index"] for result in ranked["results"]] == [2, 1, 0] and ranked["usage"]["total_tokens"] == 13


@pytest.mark.parametrize(
    ("route", "ask"),
    [
        ("chat/completions", {"messages": QUESTION, "max_tokens": 140}),
        ("completions", {"prompt": "Hi", "max_tokens": 140}),
        ("responses", {"input": "Hi", "max_output_tokens": 140}),
        ("messages", {"messages": QUESTION, "max_tokens": 140}),
    ],
)
def test_every_api_answers_whole_and_can_ignore_the_end(sim_url, route, ask):
    usage = control(sim_url, f"/v1/{route}", json={"model": "sim-fast", "ignore_eos": True, **ask})["usage"]
    assert usage.get("completion_tokens", usage.get("output_tokens")) == 140


def test_a_client_that_hangs_up_is_no_error(capfd):
    body = b'{"model": "sim-fast", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'
    request = b"POST /v1/chat/completions HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    with simulator(SimSettings(time_scale=0.01)) as url:
        for _ in range(100):
            with socket.create_connection(("127.0.0.1", httpx2.URL(url).port)) as client:
                client.sendall(request)
        assert control(url, "/truth")
    assert "Traceback" not in capfd.readouterr().err
