"""The capacity suite's part of a report."""

import itertools
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.analysis.apis import Replies
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, prose_value, value_text
from metax_bench.suites.capacity.names import GAP_PARTS, OF_A_TURN, OF_AN_INTERVAL, given, turn_names
from metax_bench.suites.capacity.shapes import limits_of, place_of, shape_group, shapes_of
from metax_bench.suites.capacity.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

MOST_IN_A_TIMELINE = 48  # levels


def load_name(axis: str, say: Language) -> str:
    names = {"concurrency": ("Users", "并发数"), "rate": ("Arrivals/s", "每秒到达数"), "speed": ("Speed", "回放倍速")}
    return say(*names[axis])


class CapacityLayout(Layout):
    wording = WORDING

    def __init__(self, plan: Plan, summary: Summary) -> None:
        super().__init__(plan, summary)
        self._shapes, self._shaped = shapes_of(plan.settings), bool(plan.settings.get("shapes"))
        self._limits = {shape: limits_of(plan.settings, shape) for shape in self._shapes}
        self._limited = any(self._limits.values())
        self._replies = {model: Replies.of(plan, model) for model in plan.models}
        self._written = any(replies.written for replies in self._replies.values())
        self._streamed = any(replies.streamed for replies in self._replies.values())
        self._axis = place_of(plan.work[0].group).axis or "concurrency"
        self._found = {(m.name.removeprefix("capacity."), m.qualified_model, m.group): m for m in summary.measurements}
        self._groups: dict[tuple[str | None, str | None], dict[float, str]] = {}
        for name, model, group in self._found:
            if name == "success_rate" and group and (load := place_of(group).load):
                self._groups.setdefault((model, place_of(group).shape), {})[load] = group
        self._models = [model for model in plan.models if self._rows(model)]
        self._soaked = [
            (model, group)
            for model in self._models
            for group in self._rows(model)
            if self._find("interval_1.began", model, group)
        ]

    def title(self) -> str:
        return self.say("Capacity: ", "容量：") + self.say(", ", "、").join(self.plan.models)

    def _find(self, name: str, model: str, group: str | None = None) -> Measurement | None:
        return self._found.get((name, model, group))

    def _value(self, name: str, model: str, group: str | None = None) -> float | None:
        found = self._find(name, model, group)
        return found.value if found else None

    def _levels(self, model: str, shape: str | None = None) -> dict[float, str]:
        """The measured loads, lowest first, with their groups."""
        return self._groups.get((model, shape), {})

    def _rows(self, model: str) -> dict[str, list[str]]:
        """Each level's group, with the cells that name it."""
        return {
            group: [*filter(None, [shape]), f"{load:,g}"]
            for shape in self._shapes
            for load, group in self._levels(model, shape).items()
        }

    def _labels(self) -> list[str]:
        return [*([self.say("Input/output", "输入/输出")] if self._shaped else []), load_name(self._axis, self.say)]

    def _load(self, load: float) -> str:
        words = {
            "concurrency": (f"{load:,g} user{'s' if load != 1 else ''}", f"{load:,g} 个并发用户"),
            "rate": (f"{load:,g} arrivals a second", f"每秒 {load:,g} 次到达"),
            "speed": (f"{load:,g} times the trace's speed", f"{load:,g} 倍回放速度"),
        }
        return self.say(*words[self._axis])

    def _table(self, model: str, caption: str, columns: dict[str, str], note: str = "") -> Table:
        """A row for each level. A column's key names its measurements, with spaces between them."""
        columns = {key: title for key, title in columns.items() if given(self._replies[model], key.split()[0])}
        rows = [
            [*labels, *(" / ".join(self._cell(name, model, group) for name in key.split()) for key in columns)]
            for group, labels in self._rows(model).items()
        ]
        header = [*self._labels(), *columns.values()]
        return Table(model + self.say(": ", "：") + caption, header, rows, len(self._labels()), note)

    def _cell(self, name: str, model: str, group: str) -> str:
        say, found = self.say, self._find("success_rate" if name == "n" else name.removeprefix("ci:"), model, group)
        if name == "n":
            return f"{found.n if found else 0:,}"
        if name == "limits_met" and found and found.value is not None:
            return say("met", "达标") if found.value else say("missed", "未达标")
        if name.startswith("chunk_gap_ms"):  # it has no interval, however many gaps there were
            return prose_value(found) or number(None)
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
        if self._limited:
            columns |= {"good_tokens_per_s": say("Goodput tok/s", "有效 tok/s"), "limits_met": say("Limits", "限值")}
        caption = say("times in milliseconds, from the schedule", "时间单位为毫秒，从计划发送时刻算起")
        opening = self._overview() if self._shaped else [Paragraph(self._sentences(each)) for each in self.plan.models]
        return [*opening, *(self._table(model, caption, columns) for model in self._models)]

    def _highest(self, model: str, shape: str | None) -> str:
        best = self._value("max_load", model, shape_group(shape))
        if best is None:
            return self.say("none", "无") if self._missed(model, shape) else number(None)
        return f"{best:,g}" if self._missed(model, shape) else f"≥ {best:,g}"

    def _missed(self, model: str, shape: str | None = None) -> list[float]:
        levels = self._levels(model, shape)
        return [load for load, group in levels.items() if self._value("limits_met", model, group) == 0]

    def _overview(self) -> list[Part]:
        """What each model can take at each shape, with the models side by side."""
        say, models, shapes = self.say, self.plan.models, [shape for shape in self._shapes if shape]
        label, load, parts = self._labels()[0], load_name(self._axis, say), list[Part]()
        if self._limited:
            parts += (Paragraph(self._shapes_met(model)) for model in models)
            rows = [
                [shape, say(", ", "、").join(map(str, limits)), *(self._highest(model, shape) for model in models)]
                for shape in shapes
                if (limits := self._limits[shape])
            ]
            note = say(
                "≥ marks the highest load measured; the server may take more.",
                "≥ 表示这是测过的最高负载，实际容量可能更大。",
            )
            caption = say(f"The highest load within the limits ({load.lower()})", f"满足限值的最高负载（{load}）")
            unbounded = any(cell.startswith("≥") for row in rows for cell in row)
            parts.append(Table(caption, [label, say("Limits", "限值"), *models], rows, 2, note if unbounded else ""))
        if self._written:
            rows = [
                [shape, *(self._cell("peak_tokens_per_s", m, f"{shape_group(shape)}") for m in models)]
                for shape in shapes
            ]
            caption = say("The most output tokens a second, at any load", "各档负载中最高的每秒输出 token 数")
            parts.append(Table(caption, [label, *models], rows))
        return parts

    def _shapes_met(self, model: str) -> str:
        say, best_at, missed, unjudged = self.say, dict[float, list[str]](), [], []
        for shape in (shape for shape in self._shapes if shape and self._limits[shape]):
            if best := self._value("max_load", model, shape_group(shape)):
                best_at.setdefault(best, []).append(shape)
            elif self._missed(model, shape):
                missed.append(shape)
            else:
                unjudged.append(shape)
        met = say("; ", "；").join(
            say(f"up to {self._load(best)} at {', '.join(own)}", f"在 {'、'.join(own)} 下不超过{self._load(best)}")
            for best, own in best_at.items()
        )
        sentences = (
            ([met] if met else [], "{0} met the limits {1}.", "{0} 达到限值的负载：{1}。"),
            (missed, "{0} missed the limits even at the lowest load at {1}.", "{0} 在 {1} 下最低一档即未达标。"),
            (unjudged, "{0} finished no level at {1}.", "{0} 在 {1} 下没有完成任何一档。"),
        )
        return say(" ", "").join(
            say(*words).format(model, say(", ", "、").join(each)) for each, *words in sentences if each
        )

    def _sentences(self, model: str) -> str:
        say, levels = self.say, self._levels(model)
        peak, knee = self._value("peak_tokens_per_s", model), self._value("knee", model)
        found = [self._verdict(model)] if self._limited else []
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
        limits = say(", ", "、").join(map(str, self._limits[None]))
        missed = self._missed(model)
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
        say, models = self.say, self._models
        judged: dict[str, str] = {}
        every = list(dict.fromkeys(itertools.chain(*self._limits.values())))
        for limit in every:
            title = str(limit) if sum(other.name == limit.name for other in every) == 1 else limit.name
            judged |= {f"within.{limit.name}": title, f"ci:within.{limit.name}": say("95% interval", "95% 区间")}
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
        asked = {
            f"{metric}.{part}": f"{name} {say('mean', '均值') if part == 'mean' else part.upper()}"
            for metric, name in (("scheduled_ttft_ms", "TTFT"), ("tpot_ms", "TPOT"))
            for part in ("mean", "p90", "p99")
        }
        asked["total_tokens_per_s"] = say("Input + output tok/s", "输入+输出 tok/s")
        words = {"mean": say("Mean", "均值"), "max": say("Longest", "最长")}
        gaps = {f"chunk_gap_ms.{part}": words.get(part, part.upper()) for part in ("mean", *GAP_PARTS)}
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
            (
                say("Means, tails and total throughput", "均值、尾部时延与总吞吐量"),
                say(
                    "successful calls, in milliseconds; TTFT from the schedule",
                    "成功的调用，单位为毫秒；TTFT 自计划时刻算起",
                ),
                asked if self._written else {},
            ),
            (
                say("Gaps between chunks", "数据块间隔"),
                say(
                    "every gap in the successful calls (ITL), in milliseconds",
                    "成功调用中的全部间隔（ITL），单位为毫秒",
                ),
                gaps if self._streamed else {},
            ),
        ]
        sections = [
            Section(title, [self._table(model, caption, columns) for model in models])
            for title, caption, columns in tables
            if columns
        ]
        if self.plan.settings["turns"] > 1:
            sections.append(Section(say("Turn by turn", "各轮对话"), [self._turns(model) for model in models]))
        if self._soaked:
            sections.append(Section(say("Through time", "各时段"), [self._intervals(*level) for level in self._soaked]))
        return sections

    def _intervals(self, model: str, group: str) -> Table:
        say, rows = self.say, list[list[str]]()
        titles = "TTFT P50", "TTFT P95", "TPOT P50", say("Total P95", "总耗时 P95")
        columns = {
            "success_rate": say("Success", "成功率"),
            "calls_per_s": say("Calls/s", "调用/秒"),
            "output_tokens_per_s": say("Output tok/s", "输出 tok/s"),
            **dict(zip(OF_AN_INTERVAL, titles, strict=True)),
        }
        columns = {name: title for name, title in columns.items() if given(self._replies[model], name)}
        while began := self._find(f"interval_{len(rows) + 1}.began", model, group):
            seconds, *found = (
                self._find(f"interval_{len(rows) + 1}.{name}", model, group) for name in ("seconds", *columns)
            )
            moment = f"{datetime.fromtimestamp(began.value or 0, UTC):%Y-%m-%d %H:%M:%S}"
            rows.append([moment, f"{(seconds and seconds.value) or 0:,.0f}", f"{began.n:,}", *map(value_text, found)])
        header = [say("From (UTC)", "开始（UTC）"), say("Seconds", "秒数"), say("Calls", "调用数"), *columns.values()]
        caption = say(
            f"{model}, {group}: the calls that were due in each interval; times in milliseconds",
            f"{model}，{group}：各时段内应发出的调用；时间单位为毫秒",
        )
        return Table(caption, header, rows)

    def _turns(self, model: str) -> Table:
        say, rows = self.say, []
        for group, labels in self._rows(model).items():
            for place, turn in enumerate(turn_names(self.plan.settings["turns"]), start=1):
                found = [self._find(f"{turn}.{name}", model, group) for name in OF_A_TURN]
                if found[0] and found[0].n:
                    rows.append([*labels, str(place), f"{found[0].n:,}", *map(value_text, found)])
        header = [*self._labels(), say("Turn", "轮次"), "n", "TTFT P50", "TTFT P95"]
        header += [say("Input tokens", "输入 token"), say("Input from cache", "缓存命中")]
        caption = say(
            ": each turn's successful calls, in milliseconds from the send",
            "：每轮的成功调用，自发出时算起，单位为毫秒",
        )
        return Table(model + caption, header, rows, labels=len(self._labels()) + 1)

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
                "What the server writes in all, against what one user sees. Points are labelled with their loads.",
                "服务器的总输出与单个用户看到的速度。点旁的数字为负载。",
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
        captions["soak"] = say(
            "Each long level, interval by interval. Red bands are outages, and a dotted line is a break in the measuring.",
            "各长时间档位的逐时段数据。红色区域为服务中断，点线为测量中断处。",
        )
        resumed = any(flag.code == "resumed" for flag in self.summary.flags)
        drawn = {"frontier": self._streamed, "goodput": self._written, "timeline": self._written}
        # Of a large matrix, a timeline shows only slivers; a soak test has a figure of its own, which knows its breaks.
        levels = sum(map(len, self._groups.values()))
        drawn["timeline"] &= not (self._shaped and levels > MOST_IN_A_TIMELINE) and not resumed
        drawn["soak"] = bool(self._soaked)
        drawn["goodput"] &= self._limited or not self._shaped
        return {name: caption for name, caption in captions.items() if drawn.get(name, True)}

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.suites.capacity.figures import draw

        draw(evidence, self.summary, self.captions(), figures, self._streamed)
