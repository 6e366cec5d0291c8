"""`metax-bench-mcp`: the tools, served to an MCP client over stdio."""

import asyncio
import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from platformdirs import user_data_path

from metax_bench import __version__
from metax_bench.cli import guarded, spare_collections
from metax_bench.cli.parsing import invoke
from metax_bench.config import settings
from metax_bench.config.extras import need_extra
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.failures import RUN_ENDING
from metax_bench.recording.signals import on_ending_signals, undisturbed
from metax_bench.run.options import RunOptions
from metax_bench.text import printable
from metax_bench.tools import TOOLS
from metax_bench.tools.base import MOST_CALLS, Context, Result, Tool, json_schema
from metax_bench.tools.launched import HeldServer

if TYPE_CHECKING:
    from mcp.server import Server, ServerRequestContext

    from metax_bench.recording.session import Session
    from metax_bench.tools.suites import Quoted

INSTRUCTIONS = (
    "Measures LLMs on the endpoint that the user's METAX_TARGET names, and logs every call. metax_chat, "
    "metax_benchmark and metax_run_suite cost money; tell the user a quote before you run it. "
    "Give a run's flags and folder with its numbers, call a difference real only if "
    "metax_compare does, and never present simulated numbers as measurements."
)


def forget_placeholders() -> None:
    """A client passes `${NAME}` on as it stands if it has no such variable. That is no value, and would hide `.env`."""
    for name, value in list(os.environ.items()):
        if re.fullmatch(rf"\$\{{(env:)?{re.escape(name)}\}}", value):
            del os.environ[name]


def find_room_for_evidence() -> None:
    """Clients start a server wherever they like. If that is no place to write in, use the user's data folder."""
    try:
        root = settings.project_root()
    except FileNotFoundError:  # the working folder has been deleted
        os.chdir(root := Path(Path.home().anchor))
    with contextlib.suppress(OSError):
        if root != root.parent:
            (trial := root / f".metax-bench-{os.getpid()}").mkdir()
            trial.rmdir()
            return
    for name, wanted in (("METAX_LOG_DIR", settings.log_dir()), ("METAX_REPORT_DIR", settings.report_dir())):
        if wanted.is_relative_to(root) and not settings.variable(name).startswith(("~", wanted.anchor)):
            os.environ[name] = str(user_data_path("metax-bench") / wanted.relative_to(root))


class ToolRunner:
    """Runs tools on one thread, because tools that ran at once would disturb each other's timings.

    Single calls share a folder, which the first of them opens.
    """

    def __init__(self, max_calls: int = MOST_CALLS, yes: bool = False) -> None:
        self._max_calls, self._worker = max_calls, ThreadPoolExecutor(1)
        self._quotes: dict[str, Quoted] = {}
        self._session: Session | None = None
        self._cancel = threading.Event()  # of the tool that is running
        if yes:
            find_room_for_evidence()
        self._server = HeldServer(yes)

    def submit(self, tool: Tool, progress: Callable[[int, int], None], cancel: threading.Event) -> "Future[Result]":
        context = Context(
            progress=progress,
            cancel=cancel,
            session=self._open_session,
            quotes=self._quotes,
            calls_left=lambda: self._max_calls,
        )
        return self._worker.submit(self._run, tool, context)

    def _run(self, tool: Tool, context: Context) -> Result:
        self._cancel = context.cancel
        find_room_for_evidence()
        try:
            with self._server.joined(context.cancel):
                return tool.run(context)
        finally:
            if any(line.error_kind in RUN_ENDING for line in context.calls):
                self._seal()  # so that the next call reads the key afresh

    def _open_session(self) -> "Session":
        from metax_bench.client.chat import MetaXClient
        from metax_bench.recording.session import Mcp, Session

        if not self._session:
            client = MetaXClient()
            client.models()  # a wrong address or key leaves no folder
            self._session = Session(Mcp(), client, RunOptions())
            import_module("metax_bench.verify.recompute")  # now, as a client gives its server only seconds to end in
        return self._session

    def _seal(self) -> None:
        if session := self._session:
            self._session = None
            with session.client:
                run = session.seal()
            with contextlib.suppress(OSError):
                print(printable(f"Sealed {run.folder.path}: {run.seal_sha256}"), file=sys.stderr, flush=True)

    def close(self) -> None:
        """Cancel what is running, let it write its report, and seal the single calls."""
        with undisturbed(), contextlib.closing(self._server):
            self._worker.shutdown(wait=False, cancel_futures=True)
            self._cancel.set()
            self._worker.shutdown()
            self._seal()


def build(runner: ToolRunner) -> "Server[Any]":
    from mcp import types
    from mcp.server import Server

    tools = {f"metax_{name.removesuffix('_once')}": tool for name, tool in TOOLS.items()}

    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = []
        for name, tool in tools.items():
            output = json_schema(tool.output)
            output["properties"]["markdown"] = {"type": "string"}
            listed.append(
                types.Tool(
                    name=name,
                    description=tool.description(),
                    input_schema=json_schema(tool),
                    output_schema=output,
                    annotations=types.ToolAnnotations(read_only_hint=not tool.paid, destructive_hint=False),
                )
            )
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        request: "ServerRequestContext[Any]", call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        loop, cancel, told = asyncio.get_running_loop(), threading.Event(), -1

        def progress(done: int, total: int) -> None:
            nonlocal told
            if done > told and not cancel.is_set():  # the protocol wants it to rise each time
                told = done
                asyncio.run_coroutine_threadsafe(request.session.report_progress(done, total), loop)

        try:
            if call.name not in tools:
                raise SettingsError(f"There is no tool {call.name!r}. The tools: {', '.join(tools)}.")
            tool = tools[call.name].given(call.arguments or {})
            result = await asyncio.wrap_future(runner.submit(tool, progress, cancel))
        except (MetaXError, OSError) as error:
            return types.CallToolResult(content=[types.TextContent(text=printable(str(error)))], is_error=True)
        finally:
            cancel.set()  # if the request was cancelled, this stops the calls
        return types.CallToolResult(
            content=[types.TextContent(text=result.markdown)],
            # Some clients show their model only the structured content, so the Markdown is in there too.
            structured_content={"markdown": result.markdown, **msgspec.json.decode(msgspec.json.encode(result.data))},
            is_error=result.failed,
        )

    return Server(
        "metax-bench", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def _serve(server: "Server[Any]") -> None:
    from mcp.server.stdio import stdio_server

    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def serve(*, max_calls: int = MOST_CALLS, yes: bool = False) -> int:
    """Serve metax-bench's tools to an MCP client over stdio. METAX_TARGET names the endpoint.

    Args:
        max_calls: The most paid calls that one use of a tool may make.
        yes: If METAX_TARGET's file launches a server, start that now, and stop it at the end.
    """
    if max_calls < 0:
        raise SettingsError(f"--max-calls is {max_calls}. Give a whole number of at least 0.")
    need_extra("mcp", "The MCP server", "mcp")
    forget_placeholders()
    runner = ToolRunner(max_calls, yes)

    def leave(number: int) -> None:
        try:
            runner.close()
        except (MetaXError, OSError) as error:
            print(printable(str(error)), file=sys.stderr, flush=True)
        finally:
            os._exit(1)  # the SDK's thread that reads stdin cannot be stopped, and would hold up any other exit

    with contextlib.closing(runner), on_ending_signals(leave):
        asyncio.run(_serve(build(runner)))
    return 0


def main() -> None:
    spare_collections()
    sys.exit(guarded(lambda: invoke(serve, "", sys.argv[1:], program="metax-bench-mcp"), "metax-bench-mcp"))


if __name__ == "__main__":
    main()
