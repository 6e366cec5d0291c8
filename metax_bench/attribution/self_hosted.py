"""What a run on one's own server establishes: its GPUs, their load, and its own count of the calls."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd
from msgspec.structs import astuple

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.gpu import FEWEST_READINGS, GpuWindow, enough, windows
from metax_bench.attribution.observations import readings_file
from metax_bench.attribution.segments import PROBES_FILE, Claim, ProbedSegment, failure, uncovered, watched
from metax_bench.evidence.summary import Finding, Flag

IDLE_PERCENT, RISE_PERCENT = 1, 10


def self_hosted_findings(evidence: Evidence) -> Iterator[Finding]:
    segments = watched(evidence)
    yield _identity(evidence, segments)
    if seen := _with_gpus(segments):
        yield _load(evidence, seen)
    yield _counters(evidence, segments)


def _with_gpus(segments: list[ProbedSegment]) -> list[ProbedSegment]:
    return [each for each in segments if each.segment.gpus and each.segment.gpus.value]


def _identity(evidence: Evidence, segments: list[ProbedSegment]) -> Finding:
    say, results = evidence.say, [each.segment.gpus for each in segments]
    text = say("The server's machine has MetaX GPUs", "服务器所在的机器装有沐曦 GPU")
    claim = Claim("gpu", text, PROBES_FILE if any(results) else None)
    found = [result.value for result in results if result and result.value]
    if not found:
        unasked = say(
            "No reply names a GPU. --mx-smi or --mx-exporter reads the cards.",
            "回复中不含 GPU 信息。可用 --mx-smi 或 --mx-exporter 读取。",
        )
        return claim.open(failure(say("The GPUs' identity", " GPU 信息"), results, say, unasked))
    texts = []
    for gpus in found:
        cards = ", ".join(f"{count} × {name}" for name, count in Counter(card.name for card in gpus.cards).items())
        versions = "".join(f", {name} {version}" for name, version in gpus.versions.items())
        texts.append(say(f"{gpus.source} reports {cards}{versions}.", f"{gpus.source} 报告：{cards}{versions}。"))
    same_host = all(gpus.same_host for gpus in found)
    elsewhere = say(
        " The exporter has another host name than the target, so only the author says that they are one machine.",
        "exporter 与目标的主机名不同，二者是同一台机器只是作者的声明。",
    )
    gap = uncovered(sum(len(each.calls) for each in _with_gpus(segments)), evidence)
    detail = " ".join(dict.fromkeys(texts)) + (elsewhere if not same_host else "") + gap
    return claim.established(detail, holds=same_host and not gap)


def _card_loads(found: list[GpuWindow]) -> "pd.Series[float]":
    return pd.concat(window.load for window in found).mean().dropna()


def _load(evidence: Evidence, segments: list[ProbedSegment]) -> Finding:
    say, found = evidence.say, windows(evidence, segments)
    files = [readings_file(evidence.folder, each.number) for each in segments]
    names = ", ".join(f"observations/{file.name}" for file in files if file.is_file())
    claim = Claim("gpu_load", say("Those GPUs worked during the calls", "调用期间这些 GPU 在工作"), names or None)
    if not enough(found) or not len(loads := _card_loads(found)):
        return claim.open(say("There are too few readings of their load.", "负载读数太少。"))
    card, during = loads.idxmax(), loads.max()
    if all(s.gpus.same_host and s.in_flight >= 0.5 and s.load.max().max() <= IDLE_PERCENT for s in found if s.fresh):
        return claim.contradicted(
            say(
                "The MetaX GPUs that were watched stayed idle during the calls, so something else answered them.",
                "调用期间，所监测的沐曦 GPU 始终空闲，作答的是别的设备。",
            )
        )
    before = pd.Series([window.load_before for window in found]).max()
    rose = during - before >= RISE_PERCENT
    detail = say(f"The busiest, GPU {card}, averaged {during:.0f}% load", f"最忙的 GPU {card} 平均负载为 {during:.0f}%")
    if pd.notna(before):
        detail += say(f", against {before:.0f}% just before", f"，开始前为 {before:.0f}%")
    detail += say(".", "。") if rose else say(", which does not tie it to the calls.", "，无法认定负载来自这些调用。")
    gap = uncovered(sum(len(each.calls) for each in segments), evidence)
    return claim.established(detail + gap, holds=rose and not gap and all(window.gpus.same_host for window in found))


def _tallies(segments: list[ProbedSegment]) -> tuple[pd.DataFrame, list[int], list[int]] | None:
    """The calls that the server's counters cover; then requests, input and output by its count, and by ours."""
    read = [(each.calls, c.value) for each in segments if (c := each.segment.counters) and c.value]
    if not read:
        return None
    calls = pd.concat(calls for calls, _ in read)
    theirs = [sum(column) for column in zip(*(astuple(counters) for _, counters in read), strict=True)]
    return calls, theirs, [int(calls[name][calls.ok].sum()) for name in ("ok", "prompt_tokens", "output_tokens")]


def _counters(evidence: Evidence, segments: list[ProbedSegment]) -> Finding:
    say, results = evidence.say, [each.segment.counters for each in segments]
    text = say("The server counted these calls and no others", "服务器的计数恰好是这些调用")
    claim = Claim("counters", text, PROBES_FILE if any(results) else None)
    if not (tallies := _tallies(segments)):
        unasked = say("--vllm-metrics reads its counters.", "可用 --vllm-metrics 读取其计数器。")
        return claim.open(failure(say("Its /metrics", "其 /metrics"), results, say, unasked))
    calls, theirs, ours = tallies
    words = say("{:,} requests, {:,} input and {:,} output tokens", "{:,} 个请求、{:,} 个输入和 {:,} 个输出 token")
    detail, gap = say("vLLM counted ", "vLLM 计得 ") + words.format(*theirs), uncovered(len(calls), evidence)
    if theirs == ours:
        return claim.established(detail + say(", as we did.", "，与我们的记录一致。") + gap, ours[0] > 0 and not gap)
    detail += say("; our successful calls have ", "；我们成功的调用共有 ") + words.format(*ours) + say(". ", "。")
    if any(their < our for their, our in zip(theirs, ours, strict=True)):
        cause = say(
            "Another server, such as a replica, must have answered some.", "部分调用应由其他服务器（如副本）作答。"
        )
        return claim.contradicted(detail + cause + gap)
    cause = say("The rest may be other clients' or failed calls'.", "多出的部分可能来自其他客户端或失败的调用。")
    return claim.open(detail + cause + gap)


def probe_flags(evidence: Evidence) -> list[Flag]:
    """What the probes give as reasons to doubt the numbers."""
    say, segments, flags = evidence.say, watched(evidence), {}
    if (tallies := _tallies(segments)) and (others := tallies[1][0] - len(tallies[0])) > 0:
        flags["other_traffic"] = say(
            f"Requests that the server finished besides ours: {others:,}. They shared its GPUs, which slows our calls "
            "and adds to the power. Measure a server that nobody else is using.",
            f"除我们的调用外，服务器还完成了 {others:,} 个请求。它们占用同样的 GPU，会拖慢调用并增加功耗。请在无人使用时测量。",
        )
    if seen := _with_gpus(segments):
        found = windows(evidence, seen)
        if not enough(found):
            n = sum(window.fresh for window in found)
            flags["gpu_few_readings"] = say(
                f"Fresh readings of the GPUs during the calls: {n}, where load and power need {FEWEST_READINGS}. "
                "Run for longer. By default, mx-exporter refreshes only every 10 s.",
                f"调用期间只有 {n} 个新的 GPU 读数，而负载和功耗至少需要 {FEWEST_READINGS} 个。请延长运行时间；"
                "mx-exporter 默认每 10 秒才刷新一次。",
            )
        elif (loads := _card_loads(found)).min() <= IDLE_PERCENT < loads.max():
            cure = " ".join(f"--gpu {card}" for card in loads.index[loads > IDLE_PERCENT])
            flags["gpu_idle_cards"] = say(
                f"Load, power and tokens per joule include cards that were idle. To leave those out, use {cure}.",
                f"负载、功耗和每焦耳 token 数包含了空闲的卡。要排除它们，请使用 {cure}。",
            )
    return [Flag(code, message) for code, message in flags.items()]
