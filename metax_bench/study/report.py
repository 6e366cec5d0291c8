"""A study's page, section by section."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.evidence.flags import Flag
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.study import tables
from metax_bench.study.opening import Opening
from metax_bench.study.page import StudyPage
from metax_bench.study.sweep_page import log_lines

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


class StudyLayout(StudyPage):
    headlines = ("max_load", "score")

    def title(self) -> str:
        names = dict.fromkeys(self.swept.get(model, name) for model, name in self.names.items())
        return self.settings.title or self.say("Study: ", "研究：") + self.say(", ", "、").join(names)

    def doubts(self) -> list[Flag]:
        said = (flag for flag in self.summary.flags if flag not in self.one_start)
        return [flag for flag in said if flag.code not in ("undecided", "limits", "server_failed", "overloaded")]

    def result(self) -> list[Part]:
        return Opening(self).parts()

    def _made(self) -> set[str]:
        """The runs that exist. A target's are made in order."""
        done = {each.target: int(each.value or 0) for each in self.all("runs_finished")}
        own = {
            target: [each.name for each in self.settings.runs if each.alone == target] for target in self.plan.targets
        }
        return {name for target, names in own.items() for name in names[: done.get(target)]}

    def _logs(self) -> Iterator[Part]:
        say = self.say
        for failure in (*self.failures, *self.overloads):
            cause = say(" ", "") + self.reason(failure) if failure in self.overloads else ""
            yield Paragraph(failure.message + cause)
            if lines := log_lines(failure):
                caption = say(f"The end of the log of {failure.params['name']}", f"{failure.params['name']} 的日志末尾")
                yield Table(caption, [say("As the server wrote it", "服务器的原始输出")], [[line] for line in lines])
        if self.failures:
            yield Paragraph(
                say(
                    "To try these again, repeat the command with --resume and this folder. What was measured is kept.",
                    "如需重试，请在原命令后加上 --resume 和本文件夹。已有的测量结果会保留。",
                )
            )
        if self._has_several_shapes() and any(failure.params["case"] == "died" for failure in self.failures):
            yield Paragraph(
                say(
                    "If a high level killed a server before its last shape, give each shape its own entry in a study's "
                    "runs. The server is then started again after each death, and its lower levels count.",
                    "如果服务器在测完所有长度组合之前因高负载而退出，请在研究文件的 runs 中为每种长度组合各写一项。"
                    "这样每次退出后都会重新启动，较低的各档也会计入。",
                )
            )

    def _has_several_shapes(self) -> bool:
        return any(len(asked.get("shapes") or ()) > 1 for asked in self.settings.asked.values())

    def sheets(self) -> dict[str, list[list[str | float | None]]]:
        return {self.say("Sweep ", "参数扫描 ") + sweep.name: sweep.sheet() for sweep in self.sweeps if sweep.name}

    def details(self) -> list[Section]:
        say, made = self.say, self._made()
        rows = [
            [
                member.benchmark,
                member.alone or self.listed(list(member.models.values())),
                f"runs/{member.name}/report.md",
            ]
            for member in self.settings.runs
            if member.models and (not member.alone or member.name in made)
        ]
        runs = Table(
            say("Each run has a report of its own", "每次运行另有单独的报告"),
            say("Benchmark,Of,Report", "测试,对象,报告").split(","),
            rows,
            3,
        )
        sections = [
            Section(say("Failures", "故障"), list(self._logs())),
            Section(
                say("Sizing and scores", "规模估算与得分"),
                [*tables.sizing(self), *tables.results(self)] if self.swept and self.limits else [],
            ),
            Section(say("Differences", "差异"), [*Opening(self).left_out(), *tables.differences(self)]),
            Section(say("Targets and runs", "目标与运行"), [tables.targets(self), runs]),
        ]
        return [section for section in sections if section.parts]

    def method(self) -> list[Part]:
        text = self.say(
            "A target qualifies if it met every gate, and the limits at some level of each shape. Replicas are the need "
            "over the highest such level, rounded up. Qualifying targets are ranked by one figure: the cost an hour, "
            "else the cards, the cost of a million output tokens, the tokens a second a card, or the load. One is "
            "recommended only if it leads for every shape, no level that was left untried could change that, and it "
            "is not less accurate. A difference is real if its interval excludes zero; one benchmark's intervals hold "
            "together at 95%.",
            "目标须达到全部阈值，并在每种长度组合下至少有一档负载达标。副本数为需求除以达标的最高一档，向上取整。"
            "合格的目标按单一指标排序：依次取每小时成本、卡数、每百万输出 token 的成本、单卡每秒 token 数、负载中最先可得的一项。"
            "只有在所有长度组合下都领先、未测的档位不会改变结论、且准确率不更低时，才给出建议。"
            "区间不含零的差异才算确实存在；同一项测试的各个区间合计置信度为 95%。",
        )
        of_sweeps = self.say(
            "A sweep's combinations were started one at a time, and are ranked in the same way; throughput breaks a tie. "
            "A lead is inside the noise if the throughputs differ by less than 5% or by no more than chance, or if the "
            "other missed a level at which no figure of the two differs beyond chance. Chance is judged from the "
            "calls within one start, so it leaves out what changes from one start to the next. A level at which a "
            "server died is a miss, and one that died before it had met the limits in every shape does not qualify. "
            "Against other targets, a sweep stands by its best flags.",
            "参数扫描的各组合逐个启动，排序方法相同；并列时比较吞吐量。若吞吐量相差不到 5% 或不超过偶然波动，"
            "或者对方未达标的那一档上两者的各项指标均无确实的差异，则领先属于噪声。"
            "偶然波动是根据同一次启动内的各次调用估计的，不含各次启动之间的变化。"
            "服务器退出时所在的一档算作未达标；若退出前尚未在每种长度组合下达标，则该组合不合格。"
            "与其他目标比较时，以扫描中的最佳参数为代表。",
        )
        return [Paragraph(text), *([Paragraph(of_sweeps)] if self.swept else [])]

    def captions(self) -> dict[str, str]:
        few = self.say(" Of a sweep, the best few are drawn.", "参数扫描只画出最好的几个组合。")
        captions = {
            name: text + (few if len(self.foremost) < len(self.names) else "")
            for name, text in self._captions().items()
        }
        sweep = self.say(
            "Each combination at the highest load within the limits, from the best down. A light blue one is within the noise of the best.",
            "各组合在达标的最高负载下的吞吐量，按名次排列。浅蓝色表示与最佳的差距在噪声之内。",
        )
        return {**({"sweep": sweep} if self.swept else {}), **captions}

    def _captions(self) -> dict[str, str]:
        return {
            "frontier": self.say(
                "What a card writes in all, against what one user sees. Each point is a level of load, and a hollow one missed the limits.",
                "单卡的总吞吐量与单个用户看到的速度。每个点是一档负载，空心点表示未达标。",
            ),
            "matrix": self.say(
                "Output tokens a second a card, by shape and load. The line is the edge of the limits: what lies beyond it missed them.",
                "各长度组合与负载下的单卡每秒输出 token 数。折线为限值的边界，线外的各档未达标。",
            ),
            "accuracy": self.say("Scores, with their 95% intervals, against cost.", "得分（含 95% 区间）与成本。"),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.study.plots import draw_study
        from metax_bench.study.sweep_plot import draw_sweeps

        draw_sweeps(self, figures)
        draw_study(evidence.folder, self.summary, self.foremost, figures)
