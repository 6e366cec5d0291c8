"""A scripted HTTP server on a real loopback socket, for replies that the simulator would never send."""

import contextlib
import dataclasses
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = b"data: [DONE]\n\n"
HANG_UP = object()  # as a step: close the connection without ending the reply


def event(data):
    return b"data: " + json.dumps(data, ensure_ascii=False).encode() + b"\n\n"


def delta(finish=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def usage(prompt, completion, **more):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return event({"choices": [], "usage": counts | more})


def said(text="hello", finish="stop"):
    """The steps of an ordinary reply."""
    return [delta(content=text), delta(finish), usage(10, 1), DONE]


@dataclasses.dataclass
class Response:
    """A reply that is not a stream. A body that is not bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Seen:
    path: str
    headers: dict
    body: bytes
    port: int  # the client's, which tells connections apart

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        mock = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.path, {k.lower(): v for k, v in self.headers.items()}, body, self.client_address[1])
        mock.requests.append(seen)
        route = "/" + self.path.split("://")[-1].partition("/")[2].partition("?")[0]
        answer = (
            mock.reply
            if route.endswith("/chat/completions") and route not in mock.routes
            else mock.routes.get(route, Response(404))
        )
        with mock.counted():
            answer = answer(seen) if callable(answer) else answer
            self.send_whole(answer) if isinstance(answer, Response) else self.send_stream(answer)

    do_POST = do_GET

    def send_whole(self, response):
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(body), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_stream(self, steps):
        """Bytes are sent as one chunk each. A number waits until that many seconds after the request came."""
        began = time.perf_counter()
        self.send_response(200)
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **self.server.stream_headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for step in steps:
            if step is HANG_UP:
                self.close_connection = True
                return
            if isinstance(step, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step))
            else:
                time.sleep(max(0, began + step - time.perf_counter()))
        self.wfile.write(b"0\r\n\r\n")


class MockServer(ThreadingHTTPServer):
    """`reply` answers chat calls and `routes` the rest, each with a Response, steps, or a function of the request."""

    request_queue_size = 1024

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tls, self.port = tls, self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}/v1"
        self.reply, self.routes, self.stream_headers, self.requests = said(), {}, {}, []
        self.active = self.peak = 0
        self._lock = threading.Lock()
        self.offer("mock")
        self.routes["/tokenize"] = Response(body={"count": 10})  # as `said` counts, so no call is made to fit a text
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def offer(self, *models):
        self.routes["/v1/models"] = Response(body={"data": [{"id": model} for model in models]})

    @property
    def calls(self):
        return [seen for seen in self.requests if "/chat/completions" in seen.path]

    @contextlib.contextmanager
    def counted(self):
        with self._lock:
            self.active += 1
            self.peak = max(self.peak, self.active)
        try:
            yield
        finally:
            with self._lock:
                self.active -= 1

    def finish_request(self, request: socket.socket, client_address):
        with contextlib.suppress(OSError):  # clients hang up on purpose
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)
