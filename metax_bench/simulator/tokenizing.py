"""/tokenize, as vLLM has it: the length of a prompt or of a chat, which is what a call's usage will say."""

import zlib
from typing import Any

import msgspec
from aiohttp import web

from metax_bench.simulator.replies import ChatRequest, tokenise
from metax_bench.simulator.wire import error_body, json_response


class _Body(msgspec.Struct):
    prompt: str = ""
    messages: list[dict[str, Any]] = []


async def tokenize(request: web.Request) -> web.Response:
    try:
        asked = msgspec.json.decode(await request.read(), type=_Body)
    except (ValueError, RecursionError) as error:
        return json_response(error_body(f"Bad request: {error}"), 400)
    tokens = tokenise(asked.prompt or ChatRequest("", asked.messages).text())
    return json_response({"count": len(tokens), "tokens": [zlib.crc32(token.encode()) for token in tokens]})
