"""Real runs for the viewer's tests, and the viewer itself on a loopback socket."""

import asyncio
import contextlib
import json
import shutil
import threading

import httpx2
import pytest
from aiohttp import web
from bs4 import BeautifulSoup
from mock_server import MockServer, Response, said

from metax_bench.cli import dispatch
from metax_bench.load.process import listen
from metax_bench.viewer.runs import RunIndex
from metax_bench.viewer.server import application

HOSTILE = "</pre><script>window.harm=1</script><img src=x onerror=window.harm=1> | $x$ {{7*7}}"
MODEL = '../<b id="harm">m</b>'


def _answer(seen):
    """Of 60 items, 7 is refused, the multiples of 5 are wrong, and the rest are right."""
    number = int(seen.json["messages"][-1]["content"].rpartition(" ")[2])
    if number == 7:
        return Response(400, {"error": {"message": f"Refused {HOSTILE}"}})
    return said(f"<think>pondering {number}.</think>{HOSTILE}\x1b[2J" if number % 5 == 0 else "yes")


@pytest.fixture(scope="session")
def made_runs(tmp_path_factory, sim_url):
    """`first` and `second` are one simulated benchmark; `quiz` has scored items, with hostile text throughout."""
    home = tmp_path_factory.mktemp("viewer")
    rows = [{"id": f"q{n}", "question": f"Number {n}", "answer": "yes", "group": f"g{n % 3}"} for n in range(60)]
    (home / "quiz.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(name, *arguments):
        assert dispatch(["run", *map(str, arguments), "--out", str(home / "runs" / name)]) == 0

    for name in ("first", "second"):
        run(name, "latency", "--target", sim_url, "--model", "sim-fast", "--runs", 8, "--max-tokens", 8)
    with MockServer() as mock:
        mock.offer(MODEL)
        mock.reply = _answer
        run("quiz", "custom", "--target", mock.url, "--data", home / "quiz.jsonl", "--label", HOSTILE)
    return home / "runs"


@pytest.fixture
def runs(made_runs, tmp_path):
    """This test's own copy."""
    return shutil.copytree(made_runs, tmp_path / "runs")


@contextlib.contextmanager
def serving(*folders, data=()):
    app = application(RunIndex(folders), data=data)
    loop, listener, runner = asyncio.new_event_loop(), listen(0), web.AppRunner(app)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Viewer(httpx2.Client):
    def page(self, path="", /, expect=200, **query):
        reply = self.get(path, params=query or None)
        assert reply.status_code == expect, reply.text[-1000:]
        return BeautifulSoup(reply.text, "html.parser")

    def state(self, run):
        """Once it has been checked."""
        return self.page("state", run=run).a["data-state"]

    def listed(self, **query):
        rows = self.page(**query).select(".runs li")
        return {row.code.text: row.select_one(".badge")["data-state"] for row in rows}


@contextlib.contextmanager
def viewing(*folders, data=()):
    with serving(*folders, data=data) as url, Viewer(base_url=url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture
def viewer(runs):
    with viewing(runs) as client:
        yield client
