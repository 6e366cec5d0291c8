"""Record what altered forms of one model reply on llama.cpp, for benchmarks/fidelity.py.

pip install xllamacpp
python benchmarks/fidelity_record.py FOLDER [FORM ...]

FOLDER holds SmolLM2-135M-Instruct as F16.gguf, BF16.gguf, Q8_0.gguf, Q5_1.gguf, Q4_0.gguf and Q4_K_M.gguf, which
`llama-quantize` makes from an F32 file, and eps.gguf: F16.gguf with llama.attention.layer_norm_rms_epsilon set to 1e-6
by `gguf-set-metadata`. The recordings are written beside them, and those that exist are kept.

xllamacpp is llama.cpp's server built for AVX2. conda-forge's build is several times slower.
"""

import asyncio
import contextlib
import multiprocessing
import socket
import sys
import threading
import time
from pathlib import Path

import httpx2
import msgspec

from metax_bench.client.chat import MetaXClient
from metax_bench.suites.fidelity.prompts import built_in

# By name: the weights, and the server's settings.
FORMS = {
    "reference": ("F16", {}),
    "4-bit weights": ("Q4_0", {}),
    "8-bit weights": ("Q8_0", {}),
    "flash attention off": ("F16", {"flash_attn_type": 0}),
    "BF16": ("BF16", {}),
    "8-bit cache": ("F16", {"cache_type_k": 8, "cache_type_v": 8}),  # ggml's number for Q8_0
    "5-bit weights": ("Q5_1", {}),
    # No default was chosen with these in view.
    "RoPE base 10,000": ("F16", {"rope_freq_base": 10_000}),
    "RoPE base 90,000": ("F16", {"rope_freq_base": 90_000}),
    "4-bit cache": ("F16", {"cache_type_k": 2, "cache_type_v": 2}),
    "norm epsilon 1e-6": ("eps", {}),
    "no system prompt": ("F16", {"chat_template": "chatml"}),
    "Q4_K_M weights": ("Q4_K_M", {}),
}
PROMPTS = built_in(120, seed=0, long_tokens=400)
GREEDY = {"temperature": 0, "max_tokens": 8, "logprobs": True, "top_logprobs": 10}
# For model-equality-testing, which needs samples of the model's whole distribution.
SAMPLED = {"temperature": 1, "max_tokens": 10, "top_k": 0, "top_p": 1, "min_p": 0}
SAMPLED_PROMPTS, SAMPLES = [prompt for prompt in PROMPTS if prompt.group != "long"][:10], 18


def serve(model, settings):
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.cpuparams.n_threads, params.cpuparams_batch.n_threads = str(model), 1, 1
    shared = {"hostnames": ["127.0.0.1"], "n_ctx": 8192, "flash_attn_type": 1, "offline": True, "verbosity": 0}
    for name, value in (shared | settings).items():
        setattr(params, name, value)
    _server = xllamacpp.Server(params)
    threading.Event().wait()


@contextlib.contextmanager
def served(model, settings):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    child = multiprocessing.get_context("spawn").Process(target=serve, args=(model, {**settings, "port": port}))
    child.start()
    try:
        while child.is_alive():
            with contextlib.suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        child.kill()


async def record(file, client, prompts, concurrency, parameters):
    slots = asyncio.Semaphore(concurrency)

    async def ask(prompt):
        async with slots:
            result = await client.achat(prompt.messages, **parameters)
        return {
            "item": prompt.id,
            "text": result.content,
            "logprobs": result.logprobs,
            "tokens": result.record.completion_tokens,
            "prompt_tokens": result.record.prompt_tokens,
        }

    file.write_bytes(msgspec.json.encode(await asyncio.gather(*map(ask, prompts))))
    print(time.strftime("%X"), file.name, flush=True)


def main(folder, *forms):
    for form in forms or FORMS:
        weights, settings = FORMS[form]
        parts = {f"{form}.json": (PROMPTS, 4, GREEDY), f"{form}.sampled.json": (SAMPLED_PROMPTS * SAMPLES, 4, SAMPLED)}
        if form == "reference":
            parts["again.json"] = PROMPTS, 3, GREEDY
        with (
            served(Path(folder, f"{weights}.gguf"), {**settings, "n_parallel": 4}) as url,
            MetaXClient(url, log_dir=Path(folder, "logs")) as client,
        ):
            for name, part in parts.items():
                if not (file := Path(folder, name)).exists():
                    asyncio.run(record(file, client, *part))


if __name__ == "__main__":
    main(*sys.argv[1:])
