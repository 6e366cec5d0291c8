"""The part of a report that is about the race between CLIs. Each boundary of time has a table of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.evidence.summary import DISTRIBUTION_PARTS, Measurement
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, cost_text, interval_text, prose_value, value_text
from metax_bench.suites.clis.explanation import Cases, RaceExplainer
from metax_bench.suites.clis.trial import TOKEN_CLASSES, lane_name
from metax_bench.suites.clis.wording import WORDING

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

Find = Callable[[str], Measurement | None]


class ClisLayout(Layout):
    wording = WORDING
    headlines = ("request_ms.p50",)
    explainer, question_source = RaceExplainer, Cases

    def title(self) -> str:
        say = self.say
        return say("Coding CLIs and the direct API: ", "编程 CLI 与直连 API：") + say(", ", "、").join(self.plan.models)

    def _lanes(self) -> list[tuple[str, Find]]:
        """Each provider of each model: what to call it, and a way to its measurements."""

        def lane(model: str, provider: str) -> tuple[str, Find]:
            who = lane_name(self.plan, model, provider)
            return who, lambda name: self.summary.find(f"clis.{name}", model, provider)

        return [lane(model, provider) for model in self.plan.models for provider in self.plan.settings["providers"]]

    def _table(self, caption: str, header: list[str], cells: Callable[[Find], list[str]], note: str = "") -> Table:
        rows = [[who, *cells(find)] for who, find in self._lanes()]
        return Table(caption, [self.say("Provider", "调用方"), *header], rows, note=note)

    def _times(self, name: str, caption: str, note: str) -> list[Part]:
        """A table of one boundary, for the providers that have it."""
        say = self.say

        def cells(find: Find) -> list[str]:
            p50, p95, least, most = (find(f"{name}.{part}") for part in DISTRIBUTION_PARTS)
            span = f"{value_text(least)} – {value_text(most)}"
            figures = value_text(p50), interval_text(p50), value_text(p95), span
            return [f"{p50.n if p50 else 0:,}", *figures, value_text(find("accuracy"))]

        header = say("n,Median,95% interval,P95,Range,Accuracy", "n,中位数,95% 区间,P95,范围,准确率").split(",")
        table = self._table(caption, header, cells, note)
        table.rows = [row for row in table.rows if row[1] != "0"]
        return [table] if table.rows else []

    def _sentence(self, who: str, find: Find) -> str:
        say = self.say
        accuracy, request, process, overhead, extra = (
            prose_value(find(name))
            for name in ("accuracy", "request_ms.p50", "process_ms.p50", "overhead_ms.p50", "extra_input_tokens.p50")
        )
        if not accuracy:
            return say(f"{who} finished no trial.", f"{who} 没有完成任何试验。")
        clauses = [
            say(f"{who} passed {accuracy} of the task", f"{who} 的通过率为 {accuracy}"),
            request and say(f"a median request took {request} ms", f"单个请求的中位耗时为 {request} ms"),
            process
            and say(
                f"a median fresh process, start-up included, took {process} ms",
                f"全新进程（含启动）的中位耗时为 {process} ms",
            ),
            overhead and say(f"it spent {overhead} ms outside its requests", f"请求之外用时 {overhead} ms"),
            extra
            and say(
                f"it sent {extra} more input tokens than the direct API", f"比直连 API 多发送 {extra} 个输入 token"
            ),
        ]
        return say("; ", "；").join(clause for clause in clauses if clause) + say(".", "。")

    def result(self) -> list[Part]:
        say = self.say

        def cells(find: Find) -> list[str]:
            cost, answered = find("cost.total"), find("success_rate")
            return [
                f"{answered.n if answered else 0:,}",
                value_text(answered),
                value_text(find("accuracy")),
                interval_text(find("accuracy")),
                value_text(find("requests")),
                cost_text(cost, say),
            ]

        header = say(
            "Trials,Answered,Accuracy,95% interval,Requests a trial,Cost a trial",
            "试验数,作答率,准确率,95% 区间,每次试验的请求数,每次试验的费用",
        )
        note = say("The interval counts cases, not their repeats.", "置信区间按题目数计算，重复不计入样本量。")
        return [
            *(Paragraph(self._sentence(who, find)) for who, find in self._lanes()),
            self._table(say("Answers and cost", "作答与费用"), header.split(","), cells, note),
            *self._times(
                "request_ms",
                say("Boundary: one request (ms)", "计时边界：单个请求（ms）"),
                say("The wait for the server, without any start-up.", "只含等待服务器的时间，不含任何启动开销。"),
            ),
            *self._times(
                "process_ms",
                say("Boundary: fresh process, end to end (ms)", "计时边界：全新进程，端到端（ms）"),
                say(
                    "This includes the CLI's start-up, and is not model speed.", "包含 CLI 的启动时间，不代表模型速度。"
                ),
            ),
            self._tokens(),
        ]

    def _classes(self) -> list[str]:
        names = "Plain input,Observed cache read,Cache write,Output,Of which reasoning"
        return self.say(names, "普通输入,观测到的缓存读取,缓存写入,输出,其中推理").split(",")

    def _tokens(self) -> Table:
        say = self.say

        def cells(find: Find) -> list[str]:
            counts = (find(f"tokens.{name}") for name in TOKEN_CLASSES)
            return [value_text(m) if m and m.value is not None else say("unreported", "未报告") for m in counts]

        own = say(", self-reported by the CLIs", "，CLI 的用量为其自报") if self.plan.settings["sign_in"] else ""
        note = say(
            "The three input classes do not overlap. A write is not a hit.", "三类输入互不重叠。缓存写入不是缓存命中。"
        )
        return self._table(say("Mean tokens a trial", "每次试验的平均 token 数") + own, self._classes(), cells, note)

    def details(self) -> list[Section]:
        say = self.say
        times = [
            *self._times(
                "serial_total_ms",
                say("Boundary: serial total of one repeat (ms)", "计时边界：一遍任务的串行总耗时（ms）"),
                say(
                    "The time to do the whole task, case after case, in the repeats where every case was answered. "
                    "A CLI's includes a start-up for each case, so this is not model speed.",
                    "逐题完成整个任务所需的时间，只统计每题都有作答的那几遍。CLI 每题都含一次启动，因此不代表模型速度。",
                ),
            ),
            *self._times(
                "overhead_ms",
                say("A process's time outside its requests (ms)", "进程在请求之外的耗时（ms）"),
                say("Start-up, exit, and pauses before a retry.", "启动、退出，以及重试前的等待。"),
            ),
        ]
        header = say(
            "Bytes beyond the prompt,Input tokens beyond the API's,Failed requests a trial",
            "提示词之外的字节数,比直连 API 多的输入 token,每次试验失败的请求数",
        )
        names = ("extra_bytes.p50", "extra_input_tokens.p50", "failed_requests")
        hidden = self._table(
            say(
                "What each provider adds; sizes are medians of first requests", "各方附加的内容；大小取首个请求的中位数"
            ),
            header.split(","),
            lambda find: [value_text(find(name)) for name in names],
        )
        sections = [
            Section(say("Time", "耗时"), times),
            Section(say("What could not be made equal", "无法拉平的因素"), [hidden]),
        ]
        if any(price.per_call is None for price in self.plan.prices.values()):
            costs = self._table(
                say("Mean list price of a trial", "每次试验的平均标价"),
                [*self._classes(), say("Total", "合计")],
                lambda find: [value_text(find(f"cost.{name}"), unit=True) for name in (*TOKEN_CLASSES, "total")],
                say(
                    "Input whose cache class is unreported is priced as plain.", "未报告缓存类别的输入按普通输入计价。"
                ),
            )
            sections.append(Section(say("Cost by class", "分类费用"), [costs]))
        return sections

    def method(self) -> list[Part]:
        say, settings, scaffold = self.say, self.plan.settings, self.plan.provenance.scaffold or {}
        cases, runs = scaffold["cases"], settings["runs"]
        source = (
            say("the built-in, model-labelled task", "内置任务（标签由模型标注）")
            if not settings["data"]
            else settings["data"]
        )
        design = say(
            f"The task is {source} (cases: {cases}; repeats: {runs}), and the providers took turns at each case. "
            "A trial passes if its answer's JSON names the expected label and no other. Each CLI trial was a fresh "
            "process with a temporary home and folder, and with instructions, tools, MCP, sessions, updates and "
            "telemetry switched off. Unless a sign-in was used, its requests went through a recorder on loopback, and "
            "token counts are the server's.",
            f"任务为 {source}（{cases} 题，重复 {runs} 遍），每题由各方轮流作答。回答的 JSON 给出且只给出期望的标签才算通过。"
            "每次 CLI 试验都是全新进程，使用临时的主目录和工作目录，并关闭了自定义指令、工具、MCP、会话复用、更新和遥测。"
            "除非使用厂商登录，其请求都经过本机回环上的记录器，token 数以服务器报告为准。",
        )
        inclusive = say("includes cache read and write", "包含缓存读取和写入")
        exclusive = say("leaves out cache read and write", "不含缓存读取和写入")
        apis = {"codex": ("Responses", inclusive), "claude": ("Messages", exclusive)}
        rows = [
            [name, scaffold["versions"].get(name, "–"), *apis.get(name, ("Chat completions", inclusive))]
            for name in settings["providers"]
        ]
        header = say("Provider,Version,API,Its own input count", "调用方,版本,API,其自身的输入计数").split(",")
        note = say("In all three APIs, output includes reasoning.", "三种 API 的输出计数都包含推理。")
        return [Paragraph(design), Table(say("Providers", "调用方"), header, rows, labels=4, note=note)]

    def captions(self) -> dict[str, str]:
        return {
            "boundaries": self.say(
                "Two boundaries, each on its own scale. A dot is a request or a process; the diamond is the median.",
                "两种计时边界，各用各的刻度。每个点是一个请求或一个进程，菱形为中位数。",
            ),
            "tokens": self.say("Mean tokens a trial, by class.", "每次试验的平均 token 数，按类别划分。"),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import canvas
        from metax_bench.suites.clis.plots import plot_boundary, plot_tokens
        from metax_bench.suites.clis.tables import request_table, trial_table

        trials, height = trial_table(evidence), 1.7 + 0.6 * len(self._lanes())
        with canvas(figures / "boundaries.png", self.summary, columns=2, height=height, share_y=False) as sheet:
            plot_boundary(sheet.axes[0], request_table(evidence), "total_ms", self.plan, sheet.say)
            plot_boundary(sheet.axes[1], trials, "process_ms", self.plan, sheet.say)
        with canvas(figures / "tokens.png", self.summary, height=height) as sheet:
            plot_tokens(sheet.axes[0], self.plan, self.summary, sheet.say)
