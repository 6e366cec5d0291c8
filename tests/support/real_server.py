"""Start llama.cpp or Ollama, put one question to each API, and print the lines. Run it where there is only loopback.

Usage: python real_server.py llama|ollama PROGRAM MODEL.gguf API…
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx2

import metax_bench as mb
from metax_bench.client.options import INPUT_ONLY_APIS, RequestOptions

kind, program, model, *apis = sys.argv[1:]
assert not Path("/proc/net/route").read_text().splitlines()[1:], "this namespace has a way out"
os.environ.update(HOME=str(Path.cwd()), OLLAMA_HOST="127.0.0.1:8000")
mode = "--reranking" if "rerank" in apis else "--embeddings --pooling mean"
flags = "serve" if kind == "ollama" else f"-m {model} --alias tiny --port 8000 -c 512 -t 1 --no-warmup --offline {mode}"

with subprocess.Popen([program, *flags.split()], stdout=sys.stderr) as server:
    try:
        while server.poll() is None:
            with contextlib.suppress(httpx2.TransportError):
                if httpx2.get("http://127.0.0.1:8000/v1/models", trust_env=False).is_success:
                    break
            time.sleep(0.1)
        if kind == "ollama":
            Path("Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread 1\nPARAMETER num_ctx 512\n")
            subprocess.run([program, "create", "tiny"], stdout=sys.stderr, check=True)
        for api in apis:
            ways = [{"batch": 3}] if api in INPUT_ONLY_APIS else [{"system": "Be brief."}, {"no_stream": True}]
            for way in ways:
                with mb.MetaXClient("http://127.0.0.1:8000/v1", request=RequestOptions(api=api, **way)) as client:
                    question = [{"role": "user", "content": "The capital of France is"}]
                    print(
                        client.chat(
                            question, "tiny", max_tokens=3, **({} if "batch" in way else {"temperature": 0})
                        ).record.to_json()
                    )
    finally:
        server.terminate()
