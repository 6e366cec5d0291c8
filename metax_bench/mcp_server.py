"""`metax-bench-mcp`: the tools, served to an MCP client over stdio."""

import asyncio
import contextlib
import os
import re
import sys
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from platformdirs import user_data_path

from metax_bench import __version__
from metax_bench.cli import guarded, spare_collections
from metax_bench.cli.parsing import invoke
from metax_bench.config import settings
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.text import printable

if TYPE_CHECKING:
    from mcp.server import Server, ServerRequestContext

INSTRUCTIONS = (
    "Measures LLMs on the endpoint that the user's METAX_TARGET names, and logs every call. metax_chat and "
    "metax_benchmark cost money. Give a run's flags and folder with its numbers, call a difference real only if "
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


def build(worker: Executor) -> "Server[Any]":
    """The server. `worker` has one thread, because tools that ran at once would disturb each other's timings."""
    from mcp import types
    from mcp.server import Server

    from metax_bench.tools import TOOLS
    from metax_bench.tools.base import Context, Result, json_schema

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

        def work() -> Result:
            if call.name not in tools:
                raise SettingsError(f"There is no tool {call.name!r}. The tools: {', '.join(tools)}.")
            find_room_for_evidence()
            return tools[call.name].given(call.arguments or {}).run(Context(progress=progress, cancel=cancel))

        try:
            result = await loop.run_in_executor(worker, work)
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


def serve() -> int:
    """Serve metax-bench's tools to an MCP client over stdio. METAX_TARGET names the endpoint."""
    if not find_spec("mcp"):
        raise SettingsError('The MCP SDK is missing. Install the extra: pip install "metax-bench[mcp]".')
    forget_placeholders()
    with ThreadPoolExecutor(1) as worker:  # on leaving, a cancelled run still writes its report
        asyncio.run(_serve(build(worker)))
    return 0


def main() -> None:
    spare_collections()
    sys.exit(guarded(lambda: invoke(serve, "", sys.argv[1:], program="metax-bench-mcp"), "metax-bench-mcp"))


if __name__ == "__main__":
    main()
