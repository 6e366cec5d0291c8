"""A conversation with the agent: reading questions, Ctrl-C, the slash commands and sealing its folder."""

import contextlib
import io
import signal
import sys
from collections.abc import Iterator

from prompt_toolkit import PromptSession

from metax_bench.agent.conversation import Turn, task_state
from metax_bench.agent.loop import Agent
from metax_bench.agent.options import CopilotOptions
from metax_bench.agent.screen import Screen
from metax_bench.agent.transcript import check_new, save_transcript, transcript_file
from metax_bench.cli.output import ask
from metax_bench.client.chat import MetaXClient
from metax_bench.config.settings import shown
from metax_bench.errors import SettingsError
from metax_bench.language import Language
from metax_bench.launch.permission import launching
from metax_bench.recording.signals import on_ending_signals
from metax_bench.text import one_line, printable


def converse(options: CopilotOptions, question: str | None) -> int:
    """Answer one question, or else each line of input. Without a terminal, a turn that is not answered gives exit 1."""
    with launching(yes=options.yes, ask=ask):  # which its tools do not inherit
        client = MetaXClient(options.target)
    with client:
        client.log.check()
        agent = Agent(client, options, Screen())
        if options.transcript:
            check_new(options.transcript)
        if client.target.attribution == "simulated":
            simulated = _say(agent)(
                "Simulated: no real model answers. Try: list models; benchmark sim-fast and sim-large; compare; verify.",
                "模拟模式：没有真实模型作答。可以试试：列出模型；测一下 sim-fast 和 sim-large；比较；核验。",
            )
            agent.screen.note(simulated, "bold red")
        typing = question is None and sys.stdin.isatty()
        try:
            with on_ending_signals(_leave):
                for line in [question] if question is not None else _questions(agent, typing):
                    if _take_turn(agent, line).outcome == "cancelled" and not typing:
                        break
        finally:
            _seal(agent)
    return int(not typing and any(turn.outcome != "answered" for turn in agent.turns))


def _leave(number: int) -> None:
    """Ctrl-C ends only a turn, and any other signal the conversation."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(1)


def _say(agent: Agent) -> Language:
    return agent.turns[-1].say if agent.turns else Language(agent.options.language or "en")


def _seal(agent: Agent) -> None:
    if agent.session:
        run, say = agent.session.seal(), _say(agent)
        with contextlib.suppress(OSError):  # the terminal may be gone
            agent.screen.note(
                say("Transcript: ", "对话记录：") + shown(agent.options.transcript or transcript_file(run.folder))
            )
            agent.screen.note(say("Folder: ", "文件夹：") + str(run.folder))
            agent.screen.note(say("Seal to publish: ", "封印摘要（请公开）：") + str(run.seal_sha256))


def _take_turn(agent: Agent, question: str) -> Turn:
    def interrupt(*_: object) -> None:
        """The first Ctrl-C lets a run finish writing its evidence; the second does not wait."""
        if agent.cancel.is_set():
            raise KeyboardInterrupt
        agent.cancel.set()

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        return agent.ask(printable(question))
    finally:
        signal.signal(signal.SIGINT, before)
        if agent.turns:
            save_transcript(agent)


def _questions(agent: Agent, typing: bool) -> Iterator[str]:
    for line in map(str.strip, _typed(agent) if typing else _piped()):
        if line in ("/quit", "/exit", "quit", "exit", "退出"):
            return
        if line == "/state":
            agent.screen.note("\n".join([_status(agent), *task_state(agent.turns)]), "")
        elif line.startswith("/") and line[1:].isalpha():
            agent.screen.note(_help(agent))
        elif line:
            yield line


def _piped() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
    try:
        yield from iter(sys.stdin.readline, "")
    except UnicodeDecodeError:
        raise SettingsError("The piped questions are not UTF-8 text. Save them again as UTF-8.") from None


def _typed(agent: Agent) -> Iterator[str]:
    agent.screen.note(f"MetaX Copilot. {_help(agent)}")
    editor: PromptSession[str] = PromptSession("› ", bottom_toolbar=lambda: _status(agent))
    with contextlib.suppress(EOFError):
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                yield editor.prompt()


def _help(agent: Agent) -> str:
    return _say(agent)(
        "Ask in English or 中文. /state shows the task, Ctrl-C cancels a turn, and /quit or Ctrl-D leaves.",
        "可用中文或英文提问。/state 查看任务状态，Ctrl-C 取消本轮，/quit 或 Ctrl-D 退出。",
    )


def _status(agent: Agent) -> str:
    turns, calls, target = len(agent.turns), sum(len(turn.calls) for turn in agent.turns), agent.client.target
    counts = _say(agent)(f"turns {turns} · calls {calls}", f"轮次 {turns} · 调用 {calls}")
    return one_line(f"{agent.model} ({target.attribution}) · {agent.protocol.name} · {counts}")
