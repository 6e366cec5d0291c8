"""Answering a call over HTTP, faults included. A dialect says only how its events are spelt."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any

import msgspec
from aiohttp import web

from metax_bench.simulator.arrival import arrival
from metax_bench.simulator.backend import Backend, Piece, Turn
from metax_bench.simulator.replies import ChatRequest
from metax_bench.simulator.settings import MODELS

BACKEND = web.AppKey("backend", Backend)
STALL_S = 3600


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def error_body(message: str) -> dict[str, Any]:
    return {"error": {"message": message, "type": "simulated_error"}}


def event(data: object, name: str = "") -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + msgspec.json.encode(data) + b"\n\n"


class Endpoint(ABC):
    """An API that answers in one piece."""

    def __init__(self, ask: ChatRequest, turn: Turn) -> None:
        self.ask, self.turn = ask, turn

    @staticmethod
    @abstractmethod
    def read(body: bytes) -> ChatRequest: ...

    @abstractmethod
    def whole(self) -> object:
        """The reply to a request that asked for no stream."""

    @classmethod
    async def answer(cls, request: web.Request) -> web.StreamResponse:
        try:
            ask = cls.read(await request.read())
        except (ValueError, RecursionError) as error:
            return json_response(error_body(f"Bad request: {error}"), 400)
        if ask.model not in MODELS or not ask.messages:
            return json_response(error_body(f"Send messages to one of: {', '.join(MODELS)}"), 400)
        with request.app[BACKEND].turn(ask, arrival(request)) as turn:
            if turn.fault in ("http_429", "http_500"):
                return json_response(error_body("A simulated fault"), int(turn.fault[-3:]))
            try:
                return await cls(ask, turn).respond(request)
            except ConnectionError:  # a write may meet a client's hang-up before aiohttp cancels us for it
                return web.Response()

    async def respond(self, request: web.Request) -> web.StreamResponse:
        turn = self.turn
        await (asyncio.sleep(STALL_S) if turn.fault == "stall" else turn.finish())
        body = msgspec.json.encode(error_body("A simulated fault") if turn.fault == "stream_error" else self.whole())
        kept = {"empty": 0, "truncate": len(body) // 2}.get(turn.fault or "")
        turn.truth.total_ms = turn.elapsed_ms()
        return web.Response(body=body[:kept], content_type="application/json")


class Dialect(Endpoint):
    """An API that can also stream."""

    @abstractmethod
    def opening(self) -> bytes: ...

    @abstractmethod
    def token(self, piece: Piece) -> bytes: ...

    @abstractmethod
    def closing(self) -> bytes: ...

    def failure(self, message: str) -> bytes:
        return event(error_body(message), "error")

    async def respond(self, request: web.Request) -> web.StreamResponse:
        return await (self._stream(request) if self.ask.stream else super().respond(request))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        turn, truth = self.turn, self.turn.truth
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        if turn.fault == "empty":
            return response
        await response.write(self.opening())
        held, sent = b"", 0
        async for piece in turn.timed_pieces(turn.pieces):
            if turn.fault in ("stream_error", "truncate", "stall") and sent == min(2, len(turn.pieces) - 1):
                await asyncio.sleep(STALL_S if turn.fault == "stall" else 0)
                await response.write(self.failure("A simulated fault") if turn.fault == "stream_error" else b"")
                return response
            held, sent = held + self.token(piece), sent + 1
            if turn.fault != "buffer":
                truth.ttft_ms = truth.ttft_ms or turn.elapsed_ms()
                if turn.settings.record_chunks:
                    truth.chunks_ms.append(turn.elapsed_ms())
                await response.write(held)
                held = b""
        held += self.closing()
        truth.total_ms = turn.elapsed_ms()
        truth.ttft_ms = truth.ttft_ms or truth.total_ms
        await response.write_eof(held)
        return response
