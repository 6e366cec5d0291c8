"""The probes' observations, each with the calls that it covers."""

import dataclasses
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution import observations as probes
from metax_bench.attribution.observations import PROBES, Probed, Segment, read_segments
from metax_bench.evidence.summary import Finding
from metax_bench.language import Language

PROBES_FILE, CALLS_FILE = f"observations/{PROBES}.json", "calls.jsonl"

_PROBLEMS = {
    probes.NO_ANSWER: "没有响应",
    probes.UNKNOWN_FORMAT: "格式无法识别",
    probes.NOT_INSTALLED: "未安装",
    probes.NOT_METAX: "不是沐曦的工具",
    probes.NO_SUCH_GPU: "没有指定的 GPU",
    probes.RESTARTED: "服务器已重启",
    probes.UNFINISHED: "缺少结束时的读数",
}


@dataclasses.dataclass
class ProbedSegment:
    number: int  # from 1
    segment: Segment
    calls: pd.DataFrame


@dataclasses.dataclass
class Claim:
    """A row of the table, before its verdict."""

    code: str
    text: str
    file: str | None

    def established(self, detail: str, holds: bool = True) -> Finding:
        return self._found("established" if holds else "not established", detail)

    def open(self, detail: str) -> Finding:
        return self._found("not established", detail)

    def contradicted(self, detail: str) -> Finding:
        return self._found("contradicted", detail)

    def _found(self, verdict: Any, detail: str) -> Finding:
        return Finding(code=self.code, claim=self.text, verdict=verdict, detail=detail, evidence=self.file)


def target_calls(evidence: Evidence) -> pd.DataFrame:
    """The calls to the plan's target, in any phase. A judge may have been elsewhere."""
    url = urlsplit(evidence.plan.target.url or "")
    there = evidence.calls.endpoint.str.startswith(f"{url.scheme}://{url.netloc}/", na=False)
    return evidence.calls if there.all() or not url.netloc else evidence.calls[there]


def watched(evidence: Evidence) -> list[ProbedSegment]:
    """The segments in which calls were made. One that was killed lasts until the next."""
    segments, found = read_segments(evidence.folder), []
    calls = target_calls(evidence) if segments else evidence.calls
    for number, segment in enumerate(segments, start=1):
        during = calls.timestamp >= segment.started
        if end := segment.ended or (segments[number].started if number < len(segments) else None):
            during &= calls.timestamp < end
        if during.any():
            found.append(ProbedSegment(number, segment, calls if during.all() else calls[during]))
    return found


def failure(source: str, results: Iterable[Probed[Any] | None], say: Language, unasked: str = "") -> str:
    """Why none of a probe's results has a value."""
    problem = next((result.problem for result in results if result and result.problem), None)
    if problem is None:
        return unasked or say(f"{source} was not read.", f"未读取{source}。")
    return say(f"{source} could not be read: {problem}.", f"无法读取{source}：{_PROBLEMS.get(problem, problem)}。")


def uncovered(covered: int, evidence: Evidence) -> str:
    """A sentence on the calls that a probe missed; none if it missed none."""
    n = len(target_calls(evidence))
    text = evidence.say(f" This covers only {covered:,} of {n:,} calls.", f"这只涵盖 {n:,} 次调用中的 {covered:,} 次。")
    return text if covered < n else ""
