"""A comparison in words and tables: first whether it is fair, then what differs."""

import itertools
import json

from metax_bench.compare.agreement import Agreement, Change
from metax_bench.compare.contrasts import FEWEST
from metax_bench.compare.verdicts import Comparison, Difference
from metax_bench.language import Language
from metax_bench.report.compose import finish
from metax_bench.report.document import Bullets, Document, Notice, Paragraph, Part, Section, Table
from metax_bench.text import clipped, number

LONGEST_VALUE = 60
MOST_CHANGES = 20
_UNREAD = {"unparsed": "无法解析", "truncated": "被截断", "failed": "调用失败"}
_FACETS = {
    "benchmark": "测试内容",
    "subject": "被测对象",
    "sample": "样本量",
    "environment": "环境",
    "implementation": "实现",
}
_VERDICTS = {
    "higher": "更高",
    "lower": "更低",
    "no detectable difference": "未检出差异",
    "too few samples": "样本太少",
    "not tested": "未检验",
}


def comparison_document(comparison: Comparison, most_changes: int | None = MOST_CHANGES) -> Document:
    """`most_changes` limits each list of the items that changed."""
    say = comparison.language
    by_item = [part for each in comparison.agreements for part in _agreement(each, say, most_changes)]
    doubts: list[Part] = [Bullets([flag.message for flag in comparison.flags])] if comparison.flags else []
    sections = [
        Section(say("Result", "结果"), [*_settings(comparison), *_differences(comparison)]),
        Section(say("Item by item", "逐题对比"), by_item),
        Section(say("How far to trust it", "可信程度"), [*doubts, _limit(comparison)]),
        Section(say("Method", "方法"), [_runs(comparison), *_method(comparison)]),
    ]
    document = Document(say("Comparison", "对比"), say, _lead(comparison), [part for part in sections if part.parts])
    return finish(document, simulated=comparison.attribution == "simulated")


def _lead(comparison: Comparison) -> list[Part]:
    say = comparison.language
    if comparison.comparable:
        lead: list[Part] = [
            Paragraph(say("Comparable: the runs did the same work.", "可以比较：各次运行的测试内容相同。"))
        ]
    else:
        reasons = " ".join(obstacle.message for obstacle in comparison.obstacles)
        lead = [Notice(say("Not comparable. ", "不可比较。") + reasons)]
    if comparison.attribution == "simulated":
        lead.append(
            Notice(say("Simulated: no real model or GPU was measured.", "模拟数据：未测量任何真实的模型或 GPU。"))
        )
    tested = [difference for difference in comparison.differences if difference.ci]
    if comparison.comparable:
        detected, n = sum(difference.detected for difference in tested), len(tested)
        if detected:
            text = say(f"Measurements that differ: {detected} of {n}.", f"{n} 项指标中有 {detected} 项存在差异。")
        elif tested:
            text = say(f"No detectable difference. Measurements tested: {n}.", f"检验了 {n} 项指标，未检出差异。")
        else:
            text = say(
                f"No detectable difference: there are too few samples to tell. Each run needs at least {FEWEST}.",
                f"未检出差异：样本太少，无法判断。每次运行至少需要 {FEWEST} 个。",
            )
        pairs = {difference.models for difference in comparison.differences}
        if len(pairs) > 1 and all(before == after for before, after in pairs):
            text += say(" Each model is set against itself, and no other.", "每个模型只与其自身比较。")
        lead.append(Paragraph(text))
    return lead


def _value_texts(values: list[object]) -> list[str]:
    """Long values are cut around the first place where they differ."""
    texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
    if max(map(len, texts)) <= LONGEST_VALUE:
        return texts
    shared = len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))
    start = max(0, shared - LONGEST_VALUE // 3)
    end = start + LONGEST_VALUE // 2
    return [("…" if start else "") + text[start:end] + ("…" if len(text) > end else "") for text in texts]


def _settings(comparison: Comparison) -> list[Part]:
    say = comparison.language
    rows = [[s.name, say(s.facet, _FACETS[s.facet]), *_value_texts(s.values)] for s in comparison.settings]
    header = [say("Setting", "设置"), say("Part of", "类别"), *(run.name for run in comparison.runs)]
    return [Table(say("Settings that differ", "不同的设置"), header, rows, labels=len(header))] if rows else []


def change_text(difference: Difference, change: float | None, say: Language) -> str:
    """A relative change in percent, a share's in percentage points, and any other in its own unit."""
    if change is None:
        return number(None)
    if difference.scale == "absolute" and difference.unit != "share":
        return ("+" if change > 0 else "") + number(change)
    digits = 0 if abs(change) >= 1 else 1 if abs(change) >= 0.001 else 3
    text = f"{change * 100:+,.{digits}f}".removesuffix(".0") if change else "0"
    return text + ("%" if difference.scale == "relative" else say(" pp", " 个百分点"))


def _row(difference: Difference, say: Language) -> list[str]:
    low, high = (change_text(difference, bound, say) for bound in difference.ci or (None, None))
    return [
        difference.label,
        say(difference.verdict, _VERDICTS[difference.verdict]),
        *(number(value, difference.unit) for value in difference.values),
        change_text(difference, difference.change, say),
        say(f"{low} to {high}", f"{low} 至 {high}") if difference.ci else number(None),
        say(f"{difference.n[0]:,} pairs", f"{difference.n[0]:,} 对")
        if difference.paired
        else "{:,} / {:,}".format(*difference.n),
    ]


def _differences(comparison: Comparison) -> list[Part]:
    say, baseline, tables = comparison.language, comparison.runs[0], list[Part]()
    folders = {run.name: run.folder for run in comparison.runs}
    for (run, models), same in itertools.groupby(comparison.differences, lambda each: (each.run, each.models)):
        found = list(same)
        grouped = any(difference.group for difference in found)
        first, second = f"{models[0]}, {baseline.folder}", f"{models[1]}, {folders[run]}"
        caption = say(
            f"{run} ({second}) against {baseline.name} ({first})", f"{run}（{second}）对比 {baseline.name}（{first}）"
        )
        labels = [*([say("Group", "分组")] if grouped else []), say("Measurement", "指标"), say("Verdict", "结论")]
        header = [*labels, baseline.name, run, say("Change", "变化"), say("95% interval", "95% 区间"), "n"]
        rows = [[*([difference.group or ""] if grouped else []), *_row(difference, say)] for difference in found]
        unfair = say(
            "The settings that differ may be the cause of any difference here.", "此处的差异可能源于不同的设置。"
        )
        tables.append(Table(caption, header, rows, len(labels), note="" if comparison.comparable else unfair))
    return tables


def _change_row(change: Change, say: Language) -> list[str]:
    def text(value: object) -> str:
        words = " ".join(("–" if value is None else value if isinstance(value, str) else str(value)).split())
        return clipped(words, LONGEST_VALUE)

    answers = (
        f"({say(status, _UNREAD[status])})" if status in _UNREAD else text(answer)
        for status, answer in zip(map(str, change.statuses), change.answers, strict=True)
    )
    return [change.item, text(change.expected), *answers, "{:.3g} → {:.3g}".format(*change.scores)]


def _agreement(agreement: Agreement, say: Language, most: int | None) -> list[Part]:
    run, (first, second), n, changed = agreement.run, agreement.models, agreement.n, agreement.changed
    score, answer, low, high = (
        number(share, "share") for share in (agreement.same_score, agreement.same_answer, *(agreement.ci or (0, 1)))
    )
    text = say(
        f"{run} ({second}) and A ({first}) have the same score on {score} of {n:,} items (95% interval: {low} to "
        f"{high}), and the same answer on {answer}. {run} lost {agreement.lost:,} and gained {agreement.gained:,}.",
        f"{run}（{second}）与 A（{first}）在 {n:,} 道题中有 {score} 得分相同（95% 区间：{low} 至 {high}），{answer} 答案相同。"
        f"{run} 有 {agreement.lost:,} 题变差，{agreement.gained:,} 题变好。",
    )
    rows = [_change_row(change, say) for change in changed[:most]]
    rest = say(
        f"These are {len(rows):,} of {len(changed):,}. metax-bench compare lists all with --output or --json.",
        f"共 {len(changed):,} 题，此处列出 {len(rows):,} 题。metax-bench compare 加 --output 或 --json 可列出全部。",
    )
    header = [say("Item", "题目"), say("Expected", "预期答案"), "A", run, say("Score", "得分")]
    table = Table(say("Items that changed", "有变化的题目"), header, rows, 4, rest if len(rows) < len(changed) else "")
    return [Paragraph(text), *([table] if rows else [])]


def _limit(comparison: Comparison) -> Part:
    say = comparison.language
    if not comparison.differences:
        return Paragraph(say("No numbers were compared.", "未比较任何数字。"))
    return Paragraph(
        say(
            "A verdict is about these runs: a busier hour differs from a quiet one too, so repeat before naming a "
            "cause. “No detectable difference” is not “equal”: any change within the interval remains possible.",
            "结论只针对这几次运行：繁忙时段与空闲时段本就不同，请重复测量后再谈原因。"
            "“未检出差异”不等于“相同”：区间内的任何变化仍有可能。",
        )
    )


def _runs(comparison: Comparison) -> Table:
    say = comparison.language
    header = say("Run,Folder,Suite,Started,Status,Attribution,Id", "运行,文件夹,套件,开始时间,状态,归属,编号").split(
        ","
    )
    rows = [[r.name, r.folder, r.suite, r.created, r.status, r.attribution, r.run_id] for r in comparison.runs]
    return Table(say("The runs", "各次运行"), header, rows, labels=len(header))


def _method(comparison: Comparison) -> list[Part]:
    say, tests = comparison.language, sum(bool(difference.ci) for difference in comparison.differences)
    text = say(
        f"The intervals are widened so that all {tests} hold together in 95% of comparisons, and further where a run "
        "drifted or its calls resembled their neighbours. "
        "A difference is detected when its interval leaves out zero. Times cover the successful calls; “pp” "
        "is percentage points; pairs are the same item in both runs. Sealed files are checked against their "
        "seals; metax-bench verify also recomputes them.",
        f"区间已加宽，使全部 {tests} 个区间同时成立的概率为 95%；运行中若有漂移或相邻调用相关则进一步加宽。区间不含零即为检出差异。"
        "时间只统计成功的调用；“对”指两次运行中的同一题目。封存的文件已与封印核对；metax-bench verify 还会重新计算。",
    )
    return [Paragraph(text)] if tests else []
