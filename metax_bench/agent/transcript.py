"""The conversation as Markdown, with the id of every call's line in the log."""

import re
from pathlib import Path

from metax_bench.agent.conversation import Turn
from metax_bench.agent.loop import Agent
from metax_bench.client.result import SURELY_SECRET
from metax_bench.client.targets import redact
from metax_bench.config.settings import shown
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import check_unsealed, write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.language import simulated_mark
from metax_bench.report.document import Notice, Table
from metax_bench.report.markdown import escape, part_markdown
from metax_bench.text import number, printable


def transcript_file(folder: RunFolder) -> Path:
    return folder.observations_dir / "transcript.md"


def check_new(path: Path) -> None:
    """The user's copy must not exist yet, and is known to be writable before any call is paid for."""
    check_unsealed(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise SettingsError(
            f"Cannot make {shown(path)}: {error.strerror}. Name a new file with --transcript."
        ) from None


def _verbatim(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}text\n{printable(text)}\n{fence}"


def _turn(place: int, turn: Turn) -> list[str]:
    say = turn.say
    blocks = [say(f"## Turn {place}: {turn.status}", f"## 第 {place} 轮：{turn.status}")]
    blocks += [say("**You**", "**你**"), _verbatim(turn.question)]
    for step in turn.steps:
        blocks += [
            say(f"**Copilot** (call `{step.call_id}`)", f"**Copilot**（调用 `{step.call_id}`）"),
            _verbatim(step.text),
        ]
        for action in step.actions:
            blocks.append(say("**Tool** ", "**工具** ") + escape(f"{action.name} {action.arguments}"))
            if action.result:
                blocks += [_verbatim(action.result.reply), *map(part_markdown, action.result.parts)]
            else:
                blocks.append(escape(action.observation))
    made_by = {record.id: action.name for action in turn.actions for record in action.calls}
    rows = [
        [
            call.id,
            made_by.get(call.id, "Copilot"),
            call.model,
            call.error_kind or "ok",
            *map(number, (call.ttft_ms, call.total_ms, call.total_tokens)),
        ]
        for call in turn.calls
    ]
    header = say(
        "Call,Made by,Model,Outcome,TTFT ms,Total ms,Tokens", "调用,发起者,模型,结果,TTFT ms,总耗时 ms,token 数"
    )
    simulated = any(call.attribution == "simulated" for call in turn.calls)
    caption = say("Logged calls", "已记录的调用") + simulated_mark(say, simulated)
    return [*blocks, escape(turn.notice), part_markdown(Table(caption, header.split(","), rows, 4)) if rows else ""]


def save_transcript(agent: Agent) -> None:
    assert agent.session
    target, say = agent.client.target, agent.turns[0].say
    about = say(
        f"The agent's model is {agent.model} at {target.base_url}. Each call's id names its line in the log.",
        f"智能体使用 {target.base_url} 上的模型 {agent.model}。每个调用 id 对应日志中的一行。",
    )
    simulated = Notice(
        say("Simulated: no real model or GPU had a part in this.", "模拟数据：未涉及任何真实的模型或 GPU。")
    )
    blocks = ["# MetaX Copilot", (part_markdown(simulated) if target.attribution == "simulated" else ""), escape(about)]
    for place, turn in enumerate(agent.turns, start=1):
        blocks += _turn(place, turn)
    text = redact("\n\n".join(filter(None, blocks)) + "\n", target.secrets, SURELY_SECRET)
    for path in filter(None, (transcript_file(agent.session.folder), agent.options.transcript)):
        write_file(path, text.encode())
