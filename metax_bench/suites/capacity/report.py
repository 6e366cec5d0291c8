"""The capacity suite's part of a report."""

from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.analysis.apis import Replies
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, value_text
from metax_bench.suites.capacity.attempts import axis_and_load
from metax_bench.suites.capacity.names import OF_A_TURN, turn_names
from metax_bench.suites.capacity.slos import parse_slos
from metax_bench.suites.capacity.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


def load_name(axis: str, say: Language) -> str:
    names = {"concurrency": ("Users", "并发数"), "rate": ("Arrivals/s", "每秒到达数"), "speed": ("Speed", "回放倍速")}
    return say(*names[axis])


class CapacityLayout(Layout):
    wording = WORDING

    def __init__(self, plan: Plan, summary: Summary) -> None:
        super().__init__(plan, summary)
        self._limits = parse_slos(plan.settings["limits"])
        self._replies = {model: Replies.of(plan, model) for model in plan.models}
        self._written = any(replies.written for replies in self._replies.values())
        self._streamed = any(replies.streamed for replies in self._replies.values())
        self._axis = axis_and_load(plan.work[0].group or "")[0]
        self._found = {(m.name.removeprefix("capacity."), m.qualified_model, m.group): m for m in summary.measurements}

    def title(self) -> str:
        return self.say("Capacity: ", "容量：") + self.say(", ", "、").join(self.plan.models)

    def _find(self, name: str, model: str, group: str | None = None) -> Measurement | None:
        return self._found.get((name, model, group))

    def _value(self, name: str, model: str, group: str | None = None) -> float | None:
        found = self._find(name, model, group)
        return found.value if found else None

    def _levels(self, model: str) -> dict[float, str]:
        """The measured loads, lowest first, with their groups."""
        return {axis_and_load(group)[1]: group for _, of, group in self._found if of == model and group}

    def _load(self, load: float) -> str:
        words = {
            "concurrency": (f"{load:,g} user{'s' if load != 1 else ''}", f"{load:,g} 个并发用户"),
            "rate": (f"{load:,g} arrivals a second", f"每秒 {load:,g} 次到达"),
            "speed": (f"{load:,g} times the trace's speed", f"{load:,g} 倍回放速度"),
        }
        return self.say(*words[self._axis])

    def _table(self, model: str, caption: str, columns: dict[str, str], note: str = "") -> Table:
        """A row for each level. A column's key names its measurements, with spaces between them."""
        columns = {key: title for key, title in columns.items() if self._replies[model].give(key.split()[0])}
        rows = [
            [f"{load:,g}", *(" / ".join(self._cell(name, model, group) for name in key.split()) for key in columns)]
            for load, group in self._levels(model).items()
        ]
        header = [load_name(self._axis, self.say), *columns.values()]
        return Table(model + self.say(": ", "：") + caption, header, rows, note=note)

    def _cell(self, name: str, model: str, group: str) -> str:
        say, found = self.say, self._find("success_rate" if name == "n" else name.removeprefix("ci:"), model, group)
        if name == "n":
            return f"{found.n if found else 0:,}"
        if name == "limits_met" and found and found.value is not None:
            return say("met", "达标") if found.value else say("missed", "未达标")
        return interval_text(found) if name.startswith("ci:") else value_text(found)

    def result(self) -> list[Part]:
        say = self.say
        columns = {
            "n": say("Calls", "调用数"),
            "success_rate": say("Success", "成功率"),
            "calls_per_s": say("Calls/s", "调用/秒"),
            "inputs_per_s": say("Inputs/s", "输入条数/秒"),
            **({} if self._written else {"input_tokens_per_s": say("Input tok/s", "输入 tok/s")}),
            "output_tokens_per_s": say("Output tok/s", "输出 tok/s"),
            "decode_tokens_per_s.p50": say("A user's tok/s", "单用户 tok/s"),
            "scheduled_ttft_ms.p50": "TTFT P50",
            "scheduled_ttft_ms.p95": "TTFT P95",
            "tpot_ms.p95": "TPOT P95",
        }
        if not all(replies.streamed for replies in self._replies.values()):
            columns["scheduled_total_ms.p50"] = say("Total P50", "总耗时 P50")
            columns["scheduled_total_ms.p95"] = say("Total P95", "总耗时 P95")
        if self._limits:
            columns |= {"good_tokens_per_s": say("Goodput tok/s", "有效 tok/s"), "limits_met": say("Limits", "限值")}
        caption = say("times in milliseconds, from the schedule", "时间单位为毫秒，从计划发送时刻算起")
        sentences = [Paragraph(self._sentences(model)) for model in self.plan.models]
        return [
            *sentences,
            *(self._table(model, caption, columns) for model in self.plan.models if self._levels(model)),
        ]

    def _sentences(self, model: str) -> str:
        say, levels = self.say, self._levels(model)
        peak, knee = self._value("peak_tokens_per_s", model), self._value("knee", model)
        found = [self._verdict(model)] if self._limits else []
        if not self._replies[model].written:
            found.append(self._input_sentence(model))
        elif peak:
            at = self._load(
                next(k for k, group in levels.items() if self._value("output_tokens_per_s", model, group) == peak)
            )
            found.append(
                say(
                    f"{model} wrote at most {number(peak)} tokens a second in all, at {at}.",
                    f"{model} 的总输出最高为每秒 {number(peak)} 个 token，出现在{at}时。",
                )
            )
        else:
            found.append(say(f"{model} has no measured output throughput.", f"{model} 没有测得输出吞吐量。"))
        if knee:
            found.append(
                say(
                    f"The knee is at {self._load(knee)}: beyond it, latency grew faster than throughput.",
                    f"拐点在{self._load(knee)}处：超过它之后，时延比吞吐量增长得更快。",
                )
            )
        return say(" ", "").join(found)

    def _input_sentence(self, model: str) -> str:
        say, levels = self.say, self._levels(model)
        rates = {load: rate for load, group in levels.items() if (rate := self._value("inputs_per_s", model, group))}
        if not rates:
            return say(f"{model} has no measured throughput.", f"{model} 没有测得吞吐量。")
        best = max(rates, key=rates.__getitem__)
        inputs, at = number(rates[best]), self._load(best)
        tokens = self._value("input_tokens_per_s", model, levels[best])
        read = say(f" ({number(tokens)} tokens)", f"（{number(tokens)} 个 token）") if tokens else ""
        return say(
            f"{model} handled at most {inputs} inputs{read} a second, at {at}.",
            f"{model} 每秒最多处理 {inputs} 条输入{read}，出现在{at}时。",
        )

    def _verdict(self, model: str) -> str:
        say, best = self.say, self._value("max_load", model)
        limits = say(", ", "、").join(map(str, self._limits))
        missed = [load for load, group in self._levels(model).items() if self._value("limits_met", model, group) == 0]
        if best is None and not missed:
            return say(f"{model} finished no level, so it has no verdict.", f"{model} 没有完成任何一档，因此没有结论。")
        if best is None:
            low = self._load(missed[0])
            return say(
                f"{model} missed the limits ({limits}) even at {low}.", f"{model} 在{low}时即未达到限值（{limits}）。"
            )
        met = say(
            f"{model} met the limits ({limits}) up to {self._load(best)}",
            f"{model} 在不超过{self._load(best)}时达到限值（{limits}）",
        )
        if missed:
            return met + say(f", and missed them at {missed[0]:,g}.", f"，在 {missed[0]:,g} 时未达标。")
        return met + say(", the highest load measured; it may take more.", "；这是测过的最高负载，实际容量可能更大。")

    def details(self) -> list[Section]:
        say, models = self.say, [model for model in self.plan.models if self._levels(model)]
        judged: dict[str, str] = {}
        for limit in self._limits:
            judged |= {f"within.{limit.name}": str(limit), f"ci:within.{limit.name}": say("95% interval", "95% 区间")}
        waits = {
            "scheduled_ttft_ms": say("TTFT from the schedule", "TTFT（自计划时刻）"),
            "ttft_ms": say("TTFT from the send", "TTFT（自发出）"),
            "scheduled_total_ms": say("Total from the schedule", "总耗时（自计划时刻）"),
            "total_ms": say("Total from the send", "总耗时（自发出）"),
            "tpot_ms": "TPOT",
            "max_gap_ms": say("Longest stall", "最长停顿"),
        }
        held = {
            "achieved_load": say("Achieved", "实际负载"),
            "in_flight": say("In flight", "在途调用"),
            "window_s": say("Window (s)", "窗口（秒）"),
            "queue_ms.p95": say("Sent late, P95 (ms)", "发送延迟 P95（ms）"),
            "lag_ms.max": say("Client's worst lag (ms)", "客户端最大滞后（ms）"),
            "prompt_tokens.p50": say("Input tokens", "输入 token"),
            "output_tokens.p50": say("Output tokens", "输出 token"),
            "cached_share": say("Input from cache", "缓存命中"),
            "input_tokens_per_s": say("Input tok/s", "输入 tok/s"),
        }
        tables = [
            (
                say("Limits", "限值"),
                say("the share of all calls that kept to each", "全部调用中达到各项限值的比例"),
                judged,
            ),
            (
                say("Latency", "时延"),
                say(
                    "P50 / P95 / P99 of the successful calls, in milliseconds", "成功调用的 P50 / P95 / P99，单位为毫秒"
                ),
                {f"{metric}.p50 {metric}.p95 {metric}.p99": name for metric, name in waits.items()},
            ),
            (
                say("The load as it was", "实际负载"),
                say("lengths are medians of the server's counts", "长度为服务器计数的中位数"),
                held,
            ),
        ]
        sections = [
            Section(title, [self._table(model, caption, columns) for model in models])
            for title, caption, columns in tables
            if columns
        ]
        if self.plan.settings["turns"] > 1:
            sections.append(Section(say("Turn by turn", "各轮对话"), [self._turns(model) for model in models]))
        return sections

    def _turns(self, model: str) -> Table:
        say, rows = self.say, []
        for load, group in self._levels(model).items():
            for place, turn in enumerate(turn_names(self.plan.settings["turns"]), start=1):
                found = [self._find(f"{turn}.{name}", model, group) for name in OF_A_TURN]
                if found[0] and found[0].n:
                    rows.append([f"{load:,g}", str(place), f"{found[0].n:,}", *map(value_text, found)])
        header = [load_name(self._axis, say), say("Turn", "轮次"), "n", "TTFT P50", "TTFT P95"]
        header += [say("Input tokens", "输入 token"), say("Input from cache", "缓存命中")]
        caption = say(
            ": each turn's successful calls, in milliseconds from the send",
            "：每轮的成功调用，自发出时算起，单位为毫秒",
        )
        return Table(model + caption, header, rows, labels=2)

    def method(self) -> list[Part]:
        say = self.say
        shapes = {
            "concurrency": say(
                "Each level is a closed loop: every user sends a call as soon as the last has ended. Throughput is "
                "counted over whole rounds of replies, until some user has no more to send.",
                "每档均为闭环：每个用户在上一次调用结束后立即发出下一次。吞吐量按完整的回复轮次统计，到有用户不再发送为止。",
            ),
            "rate": say(
                "Each level is an open loop: calls leave on a seeded schedule, whatever the server does. Throughput "
                "is counted from when the first calls have had time to end until the arrivals stop.",
                "每档均为开环：调用按由种子确定的时间表发出，与服务器的快慢无关。吞吐量从最早一批调用结束时开始统计，到不再有新请求为止。",
            ),
            "speed": say(
                "Each level replays the trace on its own times, whatever the server does. Throughput is counted from "
                "its first call to its last reply.",
                "每档都按轨迹中的时刻回放，与服务器的快慢无关。吞吐量从第一次调用统计到最后一次回复。",
            ),
        }
        rest = say(
            " A call that crosses an edge of that window counts by the chunks that arrived inside it, "
            "and a failed call counts for "
            "nothing. Limits are judged on all calls, from the time at which each was due, and a failed call misses "
            "them all. Goodput is the throughput of the calls that kept to every limit. The knee is the level with "
            "most calls a second for its mean latency. No call is retried. Intervals are wider where calls were "
            "seen to resemble their neighbours.",
            "跨越窗口边界的调用按窗口内到达的数据块计入，失败的调用不计入。限值按全部调用判定，时间从每次调用应当发出的时刻算起，"
            "失败的调用视为全部未达标。有效吞吐量只统计达到全部限值的调用。拐点是每秒调用数与平均时延之比最大的一档。"
            "从不重试。若发现相邻调用彼此相关，置信区间会相应加宽。",
        )
        return [Paragraph(shapes[self._axis] + rest)]

    def captions(self) -> dict[str, str]:
        say = self.say
        captions = {
            "frontier": say(
                "What the server writes in all, against what one user sees. Each point is labelled with its load.",
                "服务器的总输出与单个用户看到的速度。每个点标有其负载。",
            ),
            "latency": say(
                "Latency against load: P95 solid, median dashed. A ring marks the knee, and a red line a limit.",
                "时延随负载的变化：实线为 P95，虚线为中位数。圆圈为拐点，红线为限值。",
            ),
            "goodput": say(
                "Throughput, and the part of it that came from calls within every limit.",
                "吞吐量，以及其中达到全部限值的调用所占的部分。",
            ),
            "timeline": say(
                "The run as it went. Throughput is counted in the shaded windows, and the black lines are the result.",
                "运行过程。吞吐量只在阴影窗口内统计，黑线为统计结果。",
            ),
        }
        drawn = {"frontier": self._streamed, "goodput": self._written, "timeline": self._written}
        return {name: caption for name, caption in captions.items() if drawn.get(name, True)}

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import canvas
        from metax_bench.suites.capacity import plots
        from metax_bench.suites.capacity.evaluate import load_curve
        from metax_bench.suites.capacity.levels import measured_levels

        curves = {model: load_curve(self.summary.measurements, model) for model in self.plan.models}
        drawn, metrics = self.captions(), ("ttft_ms", "tpot_ms", "total_ms") if self._streamed else ("total_ms",)
        if "frontier" in drawn:
            with canvas(figures / "frontier.png", self.summary) as sheet:
                plots.plot_frontier(sheet.axes[0], curves, sheet.say)
        with canvas(figures / "latency.png", self.summary, columns=len(metrics), height=3.6, share_y=False) as sheet:
            for axes, metric in zip(sheet.axes, metrics, strict=True):
                plots.plot_latency_against_load(axes, curves, metric, self.plan.settings["limits"], sheet.say)
        if "goodput" in drawn:
            with canvas(figures / "goodput.png", self.summary) as sheet:
                plots.plot_goodput(sheet.axes[0], curves, sheet.say)
        if "timeline" in drawn:
            with canvas(figures / "timeline.png", self.summary, rows=3, height=6.5, share_y=False) as sheet:
                plots.plot_load_timeline(sheet.axes, measured_levels(evidence), self.plan.models, sheet.say)
