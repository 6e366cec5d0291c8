"""A chat server that starts in a moment and needs only the standard library, so that it also runs in a container.

Usage: python -S tiny_server.py PORT [stubborn] [workers] [slow] [loading=S] [dies=N] [anything else, which it prints]
"""

import json
import os
import signal
import socketserver
import sys
import time

port, *words = sys.argv[1:]
given = dict(word.partition("=")[::2] for word in words)
ready_at, calls = time.monotonic() + float(given.get("loading", 0)), []
print("arguments:", words, "key:", os.environ.get("SERVER_KEY"), flush=True)
if "stubborn" in given:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "workers" in given and not os.fork():  # a daemon that leaves its session and its parent, as Ray's do
    os.setsid()
    if os.fork():
        os._exit(0)
    time.sleep(600)
    os._exit(0)


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if not (request := self.rfile.readline().split()):
            return
        headers = dict(line.lower().strip().split(b": ", 1) for line in iter(self.rfile.readline, b"\r\n"))
        self.rfile.read(int(headers.get(b"content-length", 0)))
        status, kind, body = 200, "application/json", json.dumps({"data": [{"id": "tiny"}]})
        if request[1] == b"/health":
            status = 200 if time.monotonic() > ready_at else 503
        elif request[1] == b"/v1/chat/completions":
            assert time.monotonic() > ready_at
            calls.append(1)
            if len(calls) == int(given.get("dies", 0)):
                print("out of memory", flush=True)
                os._exit(3)
            time.sleep(0.05 if "slow" in given else 0)
            chunks = [
                {"choices": [{"index": 0, "delta": {"content": "Paris"}}]},
                {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
                {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1}},
            ]
            kind, body = "text/event-stream", "".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]\n\n"
        elif request[1] != b"/v1/models":
            status = 404
        head = (
            f"HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.wfile.write((head + body).encode())


socketserver.ThreadingTCPServer.allow_reuse_address = socketserver.ThreadingTCPServer.daemon_threads = True
socketserver.ThreadingTCPServer(("127.0.0.1", int(port)), Handler).serve_forever()
