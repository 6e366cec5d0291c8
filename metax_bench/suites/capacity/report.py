"""The capacity suite's part of a report."""

import itertools
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.evidence.plan import Plan
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import value_text
from metax_bench.suites.capacity.names import GAP_PARTS, OF_A_TURN, OF_AN_INTERVAL, given, turn_names
from metax_bench.suites.capacity.opening import Opening

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

MOST_IN_A_TIMELINE = 48  # levels


class CapacityLayout(Opening):
    headlines = ("max_load", "peak_tokens_per_s", "inputs_per_s")

    @classmethod
    def seconds_a_group(cls, plan: Plan) -> float | None:
        duration = plan.settings.get("duration")
        return duration and duration + plan.settings.get("ramp", 0)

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
