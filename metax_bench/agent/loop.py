"""The ReAct loop: the model thinks, tools act, and it reads their results, until it answers or meets a cap."""

import re
import threading
from collections.abc import Callable

from metax_bench.agent.conversation import Action, Outcome, Step, Turn
from metax_bench.agent.options import CopilotOptions
from metax_bench.agent.prompt import prompt, tokens_in
from metax_bench.agent.protocols import Native, Text, parse_arguments
from metax_bench.agent.screen import Screen
from metax_bench.client.chat import MetaXClient
from metax_bench.client.request import Request
from metax_bench.client.result import CallError
from metax_bench.config.settings import shown
from metax_bench.errors import EvidenceError, MetaXError, SettingsError
from metax_bench.language import Language
from metax_bench.recording.names import AGENT_PHASE
from metax_bench.recording.session import Copilot, Session
from metax_bench.run.options import RunOptions
from metax_bench.tools import TOOLS
from metax_bench.tools.base import Context
from metax_bench.tools.suites import Quoted

CHINESE = re.compile("[\u4e00-\u9fff]")
TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|input length|上下文", re.IGNORECASE)
NO_TOOLS = re.compile(r"tool|function.call|工具", re.IGNORECASE)


class Agent:
    def __init__(self, client: MetaXClient, options: CopilotOptions, screen: Screen) -> None:
        self.client, self.options, self.screen = client, options, screen
        self.model = client.choose_models([options.model])[0]
        self.protocol = Text() if options.protocol == "text" else Native()
        self.room = options.context
        self.turns: list[Turn] = []
        self.cancel = threading.Event()  # set it to end the current turn
        self.session: Session | None = None  # opened by the first question
        self._quotes: dict[str, Quoted] = {}

    def ask(self, question: str) -> Turn:
        """Take one turn. However it ends, the conversation can go on."""
        say = Language(self.options.language or ("zh" if CHINESE.search(question) else "en"))
        self.session = session = self.session or Session(
            Copilot(), self.client, RunOptions(out=self.options.out, language=say.value)
        )
        self.turns.append(turn := Turn(question, say))
        self.cancel.clear()
        context = Context(
            target=self.options.target,
            say=say,
            shown=shown,
            progress=self.screen.progress,
            cancel=self.cancel,
            calls=turn.calls,
            session=lambda: session,
            quotes=self._quotes,
            calls_left=lambda: max(0, self.options.max_calls - len(turn.calls) - 1),  # one is kept for the answer
        )
        try:
            turn.outcome, turn.notice = self._work(turn, context)
        except KeyboardInterrupt:
            turn.outcome, turn.notice = "cancelled", say("The turn was cancelled.", "本轮已取消。")
        except (MetaXError, OSError) as error:
            turn.outcome, turn.notice = "failed", str(error)
        self.screen.end(turn, self.usage(turn))
        return turn

    def usage(self, turn: Turn) -> str:
        steps, calls = f"{len(turn.steps)}/{self.options.max_steps}", f"{len(turn.calls)}/{self.options.max_calls}"
        return turn.say(f"step {steps} · calls {calls}", f"步骤 {steps} · 调用 {calls}")

    def _work(self, turn: Turn, context: Context) -> tuple[Outcome, str]:
        say = turn.say
        while len(turn.steps) < self.options.max_steps and len(turn.calls) < self.options.max_calls:
            try:
                turn.steps.append(step := self._think(context))
            except CallError as error:
                self._adapt(error, say)
                continue
            if turn.calls[-1].finish_reason == "length" and not any(a.arguments for a in step.actions):
                step.actions.clear()  # a call that was cut off before its arguments must not run with the defaults
                return "stopped", say("The reply was cut off. Raise --max-tokens.", "回复被截断，请调高 --max-tokens。")
            if not step.actions:
                return ("answered", "") if step.text else ("failed", say("The model said nothing.", "模型没有作答。"))
            for action in step.actions:
                context.check()
                self._act(action, turn, context)
            context.check()
        cap = "--max-steps" if len(turn.steps) == self.options.max_steps else "--max-calls"
        return "stopped", say(
            f"This turn has reached {cap}. Ask again to go on.", f"本轮已达 {cap} 上限，可再次提问以继续。"
        )

    def _think(self, context: Context) -> Step:
        request = Request(
            model=self.model,
            messages=prompt(self.turns, self.protocol, self.room),
            parameters={
                "max_tokens": self.options.max_tokens,
                "temperature": self.options.temperature,
                **self.protocol.parameters(),
            },
            phase=AGENT_PHASE,
        )
        with self.screen.streaming(self.protocol.marker, context.say("Thinking…", "思考中…")) as stream:
            step = self.protocol.read(context.call(request, stream.add))
            stream.finish(step.text)
        return step

    def _adapt(self, error: CallError, say: Callable[[str, str], str]) -> None:
        """Change what the server has refused, or raise its error."""
        cause = error.record.error or ""
        if error.record.error_kind not in ("request", "server", "stream_error"):
            raise error
        if TOO_LONG.search(cause):
            room = tokens_in([prompt(self.turns, self.protocol, self.room), self.protocol.parameters()]) * 2 // 3
            try:
                prompt(self.turns, self.protocol, room)
            except SettingsError:
                raise error from None
            self.room = room
            self.screen.note(say("The conversation is too long, so it is trimmed.", "对话过长，已作删减。"))
        elif NO_TOOLS.search(cause) and self.options.protocol == "auto" and not isinstance(self.protocol, Text):
            self.protocol = Text()
            self.screen.note(
                say("The server refuses tool calls, so text is used.", "服务器不支持工具调用，改用文本协议。")
            )
        else:
            raise error

    def _act(self, action: Action, turn: Turn, context: Context) -> None:
        """Run a tool. What the model got wrong goes back to it as the observation."""
        self.screen.begin(action, self.usage(turn))
        before, tool = len(turn.calls), None
        try:
            if action.name not in TOOLS:
                raise SettingsError(f"There is no tool {action.name!r}. The tools: {', '.join(TOOLS)}.")
            tool = TOOLS[action.name].given(parse_arguments(action.arguments))
            action.result = tool.run(context)
        except (MetaXError, OSError) as error:
            action.error = str(error)
            if tool and tool.paid and isinstance(error, EvidenceError | OSError):
                raise  # calls that cannot be logged cannot be counted either
        finally:
            action.calls = turn.calls[before:]
        self.screen.result(action)
