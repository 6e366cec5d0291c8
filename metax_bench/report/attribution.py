"""The part of a report that says who answered, and how that is known."""

from metax_bench.evidence.summary import Summary
from metax_bench.report.document import Paragraph, Section, Table


def contradictions(summary: Summary) -> list[str]:
    """Evidence against MetaX, for the top of the report."""
    return [finding.detail for finding in summary.findings if finding.verdict == "contradicted"]


def attribution_section(summary: Summary) -> Section:
    say = summary.language
    title = say("Who answered", "算力归属")
    if not summary.findings:
        return Section(title, [])
    verdicts = {"established": "已确认", "not established": "未确认", "contradicted": "有反证"}
    rows = [[f.claim, say(f.verdict, verdicts[f.verdict]), f.detail, f.evidence or ""] for f in summary.findings]
    limit = say(
        f"The attribution is “{summary.attribution}”. A client's log cannot show which GPU answered; "
        "this is what the evidence does and does not establish.",
        f"归属等级为“{summary.attribution}”。客户端的日志无法说明是哪块 GPU 作答；下表列出证据能确认和不能确认的内容。",
    )
    header = say("Claim,Verdict,Basis,File", "主张,结论,依据,文件").split(",")
    return Section(
        title, [Paragraph(limit), Table(say("What was established", "已确认的内容"), header, rows, labels=4)]
    )
