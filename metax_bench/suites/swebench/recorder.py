"""The recorder of one instance. It streams each request, as a scored suite does, and hands back the whole reply."""

import re
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from aiohttp import web

from metax_bench.analysis.refusals import cap_refused, too_long
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.evidence.record import Record
from metax_bench.harness.errors import AttemptError
from metax_bench.load.job import Job
from metax_bench.recorder.server import Recorder, RefusedError, error_response
from metax_bench.suites.swebench.names import NoPatch

if TYPE_CHECKING:
    from metax_bench.suites.swebench.suite import SweBench

PATH = "/chat/completions"
LEAST_CAP = 256  # tokens; with less room than this, a context counts as full
_COMMAND_FAILED = re.compile(r"<returncode>(?!0<)")


def _completion(result: ChatResult) -> dict[str, Any]:
    record = result.record
    calls = [{**call, "id": call["id"] or f"{record.id[:7]}{place:02}"} for place, call in enumerate(result.tool_calls)]
    optional = {"reasoning_content": result.reasoning, "tool_calls": calls}
    message = {"role": "assistant", "content": result.content, **{k: v for k, v in optional.items() if v}}
    choice = {"index": 0, "message": message, "finish_reason": record.finish_reason or "stop"}
    return {"id": record.id, "object": "chat.completion", "model": "model", "choices": [choice]}


def _last_command_failed(messages: list[dict[str, Any]]) -> bool:
    return bool(_COMMAND_FAILED.search(str(messages[-1].get("content"))))


class AgentRecorder(Recorder):
    """Once it refuses a request the agent gives up, and `limit` or `failure` says whose fault that is."""

    def __init__(
        self, job: Job, suite: "SweBench", model: str, session: str, check_container: Callable[[], Awaitable[None]]
    ) -> None:
        super().__init__(job.clients.client_for(model), suite.max_request_kib << 10, linger_s=None)
        self._job, self._suite, self._model, self._session = job, suite, model, session
        self._check_container, self._cap, self._sent = check_container, suite.max_tokens, 0
        self.turn = 0
        self.began: float | None = None
        self.limit: NoPatch | None = None
        self.failure: AttemptError | None = None

    def note_refusal(self, reason: str) -> None:
        if not self.limit:
            self.failure = self.failure or AttemptError("agent", f"The recorder refused {reason}.")

    async def answer(self, incoming: web.Request) -> web.StreamResponse:
        if (incoming.method, incoming.path) != ("POST", f"/v1{PATH}"):
            raise RefusedError(404, f"{incoming.method} {incoming.rel_url.raw_path}")
        self.began = self.began or time.perf_counter()
        try:
            fields = (await self.body_of(incoming, PATH)).fields
        except RefusedError as refusal:
            self.limit = "context_limit" if refusal.status == 413 and self.turn else None
            raise
        if self.turn == self._suite.step_limit or self.halt.is_set():
            raise RefusedError(400, f"a request after the first {self.turn}")
        if result := await self.outlasting(self._step(fields)):
            return web.json_response(_completion(result))
        self.halt.set()
        return error_response(400, "This instance is over.")

    async def _step(self, fields: dict[str, Any]) -> ChatResult | None:
        try:
            if _last_command_failed(fields["messages"]):  # or the model would be blamed for a dead container
                await self._check_container()
            while not (result := await self._call(fields)).record.ok:
                if limit := self._judge(result.record):
                    self.limit = limit
                    return None
                self._cap //= 2
        except AttemptError as failure:
            self.failure = failure
            return None
        self.turn += 1
        return result

    async def _call(self, fields: dict[str, Any]) -> ChatResult:
        self._sent += 1
        asked = {name: value for name, value in fields.items() if name not in ("model", "messages", "stream")}
        request = Request(
            model=self._model,
            messages=fields["messages"],
            parameters={"max_tokens": self._cap, **asked},
            item=f"{self._session}/{self._sent}",
            session=self._session,
            turn=self.turn,
            retries=self._suite.retries,
            patient=True,
            case={},
        )
        if not (result := await self._job.call(request)):
            raise AttemptError("stopped", "The run stopped before the agent had finished.")
        return result

    def _judge(self, call: Record) -> NoPatch | None:
        """The limit that a failed call shows the model to have met; None if a lower cap on the reply may help."""
        error = call.error or ""
        if call.error_kind == "filtered":
            return "filtered"
        # Some servers refuse inside the stream. HTTP 413 is a gateway's limit, and not the model's.
        if call.error_kind in ("request", "stream_error") and call.http_status in (200, 400, 422):
            if self._cap >= 2 * LEAST_CAP and call.asked_output_tokens == self._cap and cap_refused(error, self._cap):
                return None
            if self.turn and (too_long(error) or "context_window" in error):
                return "context_limit"
        without_tools = " For a server without tool calling, use --no-tools." if "tool" in error.lower() else ""
        raise AttemptError("endpoint", error + without_tools)
