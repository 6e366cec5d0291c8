"""A server to sweep: seated_server.py PORT SEATS KIND. It refuses a call while it holds SEATS.

KIND `broken` does not start and `fragile` dies at its third call, until there is a file called mended. `other` gives
other replies, and `tight` dies when its seats are full. Each start is a line of starts.txt, which says whether an earlier server was still there.
"""

import os
import socket
import sys
import threading
import time
from pathlib import Path

from mock_server import MockServer, Response, said

port, seats, kind = int(sys.argv[1]), threading.Semaphore(int(sys.argv[2])), sys.argv[3]
starts, mended = Path("starts.txt"), Path("mended").exists()


def is_up(line):
    with socket.socket() as probe:
        return line.split()[0] != str(port) and probe.connect_ex(("127.0.0.1", int(line.split()[0]))) == 0


class Seated(MockServer):
    def server_bind(self):
        self.server_address = "127.0.0.1", port
        super().server_bind()


def reply(_):
    if kind == "fragile" and not mended and len(server.calls) >= 3:
        print("=MACA out of <b>memory</b>", flush=True)
        os._exit(9)
    if not seats.acquire(blocking=False):
        if kind == "tight":
            print("MACA out of memory", flush=True)
            os._exit(9)
        return Response(429)
    time.sleep(float(os.environ.get("SEATED_S", "0")))
    seats.release()
    return said("Rome" if kind == "other" else "Paris")


crowded = starts.exists() and any(map(is_up, starts.read_text().splitlines()))
with starts.open("a") as file:
    print(port, sys.argv[2], kind, "crowded" if crowded else "alone", file=file)
if kind == "broken" and not mended:
    sys.exit("error: no such 参数")
server = Seated()
server.reply = reply
threading.Event().wait()
