"""The simulator's routes, and serving them on loopback."""

import asyncio
import contextlib

import msgspec
from aiohttp import web

from metax_bench.clocks import punctual
from metax_bench.errors import SettingsError
from metax_bench.load.process import allow_streams, listen
from metax_bench.simulator.arrival import stamped
from metax_bench.simulator.backend import Backend
from metax_bench.simulator.chat import ChatCompletions
from metax_bench.simulator.completions import Completions
from metax_bench.simulator.messages import Messages
from metax_bench.simulator.pooling import Embeddings, Rerank
from metax_bench.simulator.replies import Script
from metax_bench.simulator.responses import Responses
from metax_bench.simulator.settings import MODELS, SimSettings
from metax_bench.simulator.tokenizing import tokenize
from metax_bench.simulator.wire import BACKEND, error_body, json_response

MAX_STREAMS = 8192
MAX_REQUEST_BYTES = 64 << 20


async def _models(_: web.Request) -> web.Response:
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "simulator"} for name in MODELS]
    return json_response({"object": "list", "data": listed})


async def _truth(request: web.Request) -> web.Response:
    return json_response(list(request.app[BACKEND].truths))


async def _script(request: web.Request) -> web.Response:
    try:
        request.app[BACKEND].scripts.extend(msgspec.json.decode(await request.read(), type=list[Script]))
    except ValueError as error:
        return json_response(error_body(f"Bad script: {error}"), 400)
    return json_response({"queued": len(request.app[BACKEND].scripts)})


async def _mark(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-MetaX-Simulated"] = "true"  # so that a run which reaches us by URL is marked too


def application(settings: SimSettings) -> web.Application:
    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app[BACKEND] = Backend(settings)
    app.on_response_prepare.append(_mark)
    app.router.add_post("/v1/chat/completions", ChatCompletions.answer)
    app.router.add_post("/v1/responses", Responses.answer)
    app.router.add_post("/v1/messages", Messages.answer)
    app.router.add_post("/v1/completions", Completions.answer)
    app.router.add_post("/v1/embeddings", Embeddings.answer)
    app.router.add_post("/v1/rerank", Rerank.answer)
    app.router.add_get("/v1/models", _models)
    app.router.add_post("/tokenize", tokenize)
    app.router.add_get("/truth", _truth)
    app.router.add_post("/script", _script)
    return app


def serve(settings: SimSettings) -> None:
    """Print the base URL, then answer until interrupted."""
    with contextlib.suppress(SettingsError):
        allow_streams(MAX_STREAMS)
    listener = listen(settings.port, MAX_STREAMS)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(
        application(settings),
        sock=stamped(listener),
        backlog=MAX_STREAMS,
        print=None,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.1,
        loop=punctual(asyncio.new_event_loop()),
    )
