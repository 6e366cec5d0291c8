"""Whether the calls and operations are the ones that the plan names, and the saved replies the ones that came."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from metax_bench.evidence.encoding import reply_sha256, sha256
from metax_bench.evidence.failures import RETRYABLE, UNFINISHED, is_the_services
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import RunFolder, whole_lines
from metax_bench.evidence.launches import Start, read_starts
from metax_bench.evidence.plan import Block, Plan
from metax_bench.evidence.platform import is_platform, lies_under
from metax_bench.evidence.record import ANY_MODEL, REFUSED_PHASE, Operation, Record, SavedReply, weakest

T = TypeVar("T")
Entry = Record | Operation
Problem = tuple[str, str]  # in English and Chinese

ROUNDING_MS = 0.002  # of one time, or of one gap between chunks
_NO_REFUSAL = "It is called a refusal, without the status of one.", "它被标为被拒绝，而状态码与此不符。"
_SAME_ID = "An earlier line has the same id.", "前面已有一行使用了相同的 id。"
_NEGATIVE = "It has a negative time or count.", "其中有负的时间或计数。"


def _numbered(path: Path, shape: type[T]) -> Iterator[tuple[int, T | Problem]]:
    """Each line with its number; for a damaged one, what is wrong with it."""
    decode = msgspec.json.Decoder(shape).decode
    for number, line in enumerate(whole_lines(path), start=1):
        try:
            yield number, decode(line)
        except (ValueError, RecursionError) as error:
            yield number, (f"It is damaged: {error}.", "该行已损坏。")


class _Ledger:
    """What one block has had so far."""

    def __init__(self, block: Block) -> None:
        self.block, self.settled = block, 0
        self._first_attempt = 1
        self._names = set(block.items) if block.items is not None else None
        self._next: dict[str, int | None] = {}  # each item's next attempt; None once it is settled

    def _has(self, item: str) -> bool:
        if self._names is not None:
            return item in self._names
        if not self.block.fixed:
            return True
        return item.isdecimal() and len(item) < 20 and str(int(item)) == item and int(item) < self.block.count

    def enter(self, entry: Entry) -> Problem | None:
        if self.block.whole and self._first_attempt < entry.attempt <= self.block.attempts:
            self._first_attempt, self._next, self.settled = entry.attempt, {}, 0  # all of it is made again
        item = entry.id if entry.item is None else entry.item
        due = self._next.get(item, self._first_attempt)
        self._next[item] = None if entry.settled else entry.attempt + 1
        self.settled += entry.settled
        if not self._has(item):
            return (
                f"The plan has no item {entry.item!r} for {self.block.model}.",
                f"计划中 {self.block.model} 没有 {entry.item!r} 这一项。",
            )
        if turns := self.block.turns:
            if not (isinstance(entry, Record) and entry.session and entry.turn in range(turns)):
                return f"The plan allows only {turns:,} turns in a session.", f"计划只允许每个会话有 {turns:,} 轮。"
        elif len(self._next) > self.block.count:
            return (
                f"The plan allows {self.block.model} only {self.block.count:,} items here.",
                f"计划在此只允许 {self.block.model} 有 {self.block.count:,} 项。",
            )
        if due is None:
            return f"Item {item!r} was already settled, and was tried again.", f"{item!r} 这一项已有结果，却又被重试。"
        if entry.attempt != due:
            return (
                f"It is attempt {entry.attempt} at item {item!r}, where attempt {due} was due.",
                f"这是 {item!r} 的第 {entry.attempt} 次尝试，而应当是第 {due} 次。",
            )
        if entry.ok and (entry.error_kind or not entry.settled):
            return (
                "It succeeded, yet is marked as an error or as owed another attempt.",
                "它已成功，却被标为出错或有待重试。",
            )
        if entry.total_ms is not None and entry.total_ms < 0:
            return _NEGATIVE
        if isinstance(entry, Record):
            may_retry = entry.error_kind in RETRYABLE and entry.attempt < self.block.attempts and not self.block.whole
            may_retry |= bool(entry.scored) and is_the_services(entry.error_kind, entry.http_status)
            if not entry.settled and not may_retry and entry.error_kind not in UNFINISHED:
                return (
                    "It is marked as owed another attempt, which the plan does not allow.",
                    "它被标为有待重试，而计划不允许。",
                )
            if entry.settled and entry.error_kind in UNFINISHED:
                return (
                    f"It is marked as settled, but ended as {entry.error_kind!r}.",
                    f"它被标为已有结果，却以 {entry.error_kind!r} 结束。",
                )
        return None


def _stray(call: Record, plan: Plan, benchmark: str, starts: list[Start]) -> Problem | None:
    """How a call differs from what the plan says of all its target's calls."""
    if not (target := plan.targets.get(call.target or "") if plan.targets or call.target else plan.target):
        return f"The plan has no target {call.target!r}.", f"计划中没有目标 {call.target!r}。"
    if call.benchmark != benchmark:
        return "Its benchmark fingerprint is not the plan's.", "其基准指纹与计划的不符。"
    if call.attribution not in (target.attribution, "simulated"):
        return (
            f"Its attribution is {call.attribution!r}, and the plan's is {target.attribution!r}.",
            f"其归属为 {call.attribution!r}，而计划中是 {target.attribution!r}。",
        )
    # A resumed simulator has another port, and each start of a launched server is on record with its own.
    urls = [start.url for start in starts if start.target == call.target] if target.launch else [target.url]
    if target.attribution != "simulated" and not any(lies_under(call.endpoint, url) for url in urls):
        return (
            f"It went to {call.endpoint}, and the plan names {target.url}.",
            f"它发往 {call.endpoint}，而计划中是 {target.url}。",
        )
    if call.proxy != target.proxy:
        return "Its proxy is not the plan's.", "其代理与计划的不符。"
    return None


def _contradiction(call: Record) -> Problem | None:
    """How a call's line is at odds with itself."""
    if call.ok and (call.error or not 200 <= (call.http_status or 0) < 300 or call.total_ms is None):
        return (
            f"It is marked as a success, with HTTP status {call.http_status} or an error.",
            f"它被标为成功，而 HTTP 状态为 {call.http_status} 或带有错误。",
        )
    if call.error_kind == "lost" and (call.http_status, call.total_ms) != (None, None):
        return "It is called lost, yet has a reply.", "它被标为丢失，却记录了回复。"
    if not (call.ok or call.error_kind):
        return "It is marked as failed, with no kind of failure.", "它被标为失败，却没有失败的类别。"
    if (
        call.attribution == "pinned"
        and call.http_status
        and not (call.tls_cert_sha256 and (call.tls_authority or call.schema == 1))
    ):
        return "It is called pinned, but names no certificate.", "它自称已锁定，却没有记录证书。"
    times = [ms for ms in (call.ttft_ms, call.first_answer_ms, call.last_token_ms, call.total_ms) if ms is not None]
    gaps = call.chunk_gaps_us or []
    amounts = (
        call.prompt_tokens,
        call.completion_tokens,
        call.total_tokens,
        call.connect_ms,
        call.queue_ms,
        call.wait_ms,
        call.most_cost,
    )
    if any(amount and amount < 0 for amount in (*times, *amounts, min(gaps, default=0))):
        return _NEGATIVE
    if times != sorted(times):
        return (
            "Its first token, last token and end are out of order.",
            "其首个 token、最后一个 token 和结束的先后顺序不对。",
        )
    if call.batched and (call.chunk_gaps_us is not None or call.draw is None):
        return "It was read in batches, yet has gaps or no draw.", "它是成批读取的，却记录了间隔，或没有抽签值。"
    if not call.batched and (call.ttft_ms is not None or call.chunks or gaps):
        spanned = (call.last_token_ms or 0) - (call.ttft_ms or 0)
        if abs(spanned - sum(gaps) / 1e3) > ROUNDING_MS * (1 + len(gaps) / 4) or call.chunks not in (
            None,
            len(gaps) + 1,
        ):
            return (
                "Its chunks do not lead from its first token to its last.",
                "其各数据块的间隔与首尾两个 token 的时间不符。",
            )
    reported = [call.usage.get(name) for name in ("completion_tokens", "output_tokens")] if call.usage else []
    if reported and call.completion_tokens not in (None, *reported):
        return "Its count of output tokens is not the one in its usage.", "其输出 token 数与 usage 中的不符。"
    return None


def _target_faults(folder: RunFolder) -> list[Fault]:
    plan, name = folder.plan, folder.plan_file.name
    if any(target.attribution == "pinned" and not is_platform(target.url) for target in plan.endpoints.values()):
        return [
            Fault(
                name,
                None,
                "It calls a target pinned that is none of the platform's hosts.",
                "它把不属于该平台的主机称为已锁定。",
            )
        ]
    if plan.targets and plan.target.attribution != weakest(target.attribution for target in plan.targets.values()):
        return [
            Fault(name, None, "Its attribution is not the weakest of its targets'.", "其归属不是各目标中最弱的一个。")
        ]
    return []


def plan_faults(folder: RunFolder, complete: bool = False) -> list[Fault]:
    """The first line that contradicts the plan or itself. A run that claims to be `complete` must also lack nothing."""
    if faults := _target_faults(folder):
        return faults
    plan, ids, benchmark = folder.plan, set(), folder.plan.fingerprints()["benchmark"][:16]
    starts = read_starts(folder)
    for kind, path, shape in (("call", folder.calls_file, Record), ("operation", folder.operations_file, Operation)):
        ledgers = {(b.model, b.phase, b.group): _Ledger(b) for b in plan.work if b.kind == kind}
        for number, entry in _numbered(path, shape):
            if not isinstance(entry, Record | Operation):
                assert isinstance(entry, tuple)
                return [Fault(path.name, number, *entry)]
            model, phase, group = entry.qualified_model, entry.phase, entry.group
            if entry.run_id != plan.run_id:
                problem: Problem | None = "It belongs to another run.", "它属于另一次运行。"
            elif entry.id in ids:
                problem = _SAME_ID
            elif isinstance(entry, Record) and phase == REFUSED_PHASE and entry.refused_field:
                problem = (
                    _NO_REFUSAL
                    if entry.ok or entry.http_status not in (400, 422)
                    else _stray(entry, plan, benchmark, starts)
                )
            elif not (ledger := ledgers.get((model, phase, group)) or ledgers.get((ANY_MODEL, phase, group))):
                problem = (
                    f"The plan has no work for {model} in phase {phase!r} and group {group!r}.",
                    f"计划中 {model} 在阶段 {phase!r}、分组 {group!r} 没有任务。",
                )
            elif not (problem := ledger.enter(entry)) and isinstance(entry, Record):
                problem = _stray(entry, plan, benchmark, starts) or _contradiction(entry)
            if problem:
                return [Fault(path.name, number, *problem)]
            ids.add(entry.id)
        for ledger in ledgers.values():
            if complete and (block := ledger.block).fixed and ledger.settled < block.count:
                english = f"it has {ledger.settled:,} of the {block.count:,} items planned for {block.model}"
                chinese = f"运行自称已完成，而 {block.model} 计划的 {block.count:,} 项中只有 {ledger.settled:,} 项。"
                return [Fault(path.name, None, f"The run is called completed, but {english}.", chinese)]
    return []


def reply_faults(folder: RunFolder) -> list[Fault]:
    """The first saved reply that is not the one its call received, or that is missing among its block's.

    A reply without a call is no fault: it is saved first, and a process can die before the call's line.
    """
    name, saved = folder.replies_file.name, dict[str, tuple[int, str]]()
    for number, reply in _numbered(folder.replies_file, SavedReply):
        if isinstance(reply, tuple) or reply.id in saved:
            return [Fault(name, number, *(reply if isinstance(reply, tuple) else _SAME_ID))]
        saved[reply.id] = number, reply_sha256(reply.content, reply.tool_calls, reply.logprobs or None)
    answered, unanswered = set(), dict[object, int]()
    for number, call in _numbered(folder.calls_file, Record) if saved else ():
        if isinstance(call, Record):
            block = call.qualified_model, call.phase, call.group
            if call.id not in saved:
                unanswered.setdefault(block, number)
                continue
            answered.add(block)
            line, digest = saved[call.id]
            if digest != (call.reply_sha256 or sha256("")) and call.error_kind != "lost":  # its reply may have come
                return [
                    Fault(
                        name,
                        line,
                        f"It is not the reply that line {number} of calls.jsonl names.",
                        f"它不是 calls.jsonl 第 {number} 行所记录的回复。",
                    )
                ]
    lacking = [number for block, number in unanswered.items() if block in answered]
    return [
        Fault(name, None, f"It lacks the reply to line {n} of calls.jsonl.", f"缺少 calls.jsonl 第 {n} 行的回复。")
        for n in lacking[:1]
    ]
