"""The viewer on loopback. It only reads."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from metax_bench.language import Language
from metax_bench.viewer.pages import answer
from metax_bench.viewer.questions import QuestionFinder
from metax_bench.viewer.request import PageRequest, Query
from metax_bench.viewer.runs import RunIndex

OWN_HOSTS = ("127.0.0.1", "localhost")  # any other name would be a site that has pointed its DNS at us
TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
    "png": "image/png",
    "zip": "application/zip",
}
HEADERS = {
    "Cache-Control": "no-store",  # a stored page could say "verified" of a folder that has changed
    "Content-Security-Policy": "frame-ancestors 'none'",  # the rest of the policy is in each page
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _address(page: str, query: Query) -> str:
    return f"{'./' if page == 'runs' else page}?{urlencode(query, doseq=True)}".removesuffix("?")


def application(index: RunIndex, language: Language | None = None, data: Sequence[Path] = ()) -> web.Application:
    """Without a language, pages come in the browser's. `data` are files that hold runs' questions."""
    finder = QuestionFinder(data)

    async def respond(request: web.Request) -> web.Response:
        if request.headers.get("Host", "").partition(":")[0].lower() not in OWN_HOSTS:
            raise web.HTTPForbidden(text="The viewer answers only at 127.0.0.1 and localhost.")
        query: Query = {**request.query, "runs": request.query.getall("runs", [])}
        code = query.pop("lang", language) or request.headers.get("Accept-Language", "")[:2]
        say = Language.ZH if code == Language.ZH else Language.EN
        page = PageRequest(index, request.match_info["page"] or "runs", query, say, _address, finder=finder)
        status, ending, body = await asyncio.to_thread(answer, page)
        return web.Response(status=status, body=body, headers={**HEADERS, "Content-Type": TYPES[ending]})

    app = web.Application()
    app.router.add_get("/{page:[^/]*}", respond)
    return app
