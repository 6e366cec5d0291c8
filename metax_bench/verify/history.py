"""What the author's daily log says of a run, and of the other runs of its benchmark on its models and targets."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import sha256
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import RunFolder, whole_lines
from metax_bench.evidence.record import qualified
from metax_bench.verify.results import LoggedRun


class _Call(msgspec.Struct, gc=False):
    id: str
    run_id: str
    benchmark: str
    timestamp: str
    model: str
    phase: str
    ok: bool
    ttft_ms: float | None
    total_ms: float | None
    target: str | None = None
    endpoint: str = ""
    attribution: str = "unknown"

    @property
    def subject(self) -> tuple[str, str]:
        """What was measured. A target's name and the simulator's port are chance, and the platform has several hosts."""
        return self.model.lower(), self.attribution if self.attribution in ("simulated", "pinned") else self.endpoint


def log_files(log: Path) -> list[Path]:
    """A log's files: those of a folder of daily logs, or the one that is named."""
    files = sorted(log.glob("metax-*.jsonl")) if log.is_dir() else ([log] if log.is_file() else [])
    if not files:
        problem = "has no plan.json and no metax-*.jsonl" if log.is_dir() else "does not exist"
        raise SettingsError(
            f"{log} {problem}. Name a JSONL log, or the folder of the daily logs.",
            f"{log} 不存在，或其中没有 metax-*.jsonl。请指定 JSONL 日志，或每日日志所在的文件夹。",
        )
    return files


def _calls(files: list[Path], benchmark: str) -> Iterator[tuple[_Call, bytes]]:
    decode = msgspec.json.Decoder(_Call).decode
    for path in files:
        for line in whole_lines(path):
            whole = line.strip().removeprefix(b"\xef\xbb\xbf")
            try:
                call = decode(whole)
            except (ValueError, RecursionError):
                continue  # torn, or not of a planned run
            if call.benchmark == benchmark:
                yield call, whole


def _described(calls: list[_Call]) -> LoggedRun:
    timed = [call for call in calls if call.ok and call.phase == "measure"]
    ttft, total = ([t for call in timed if (t := getattr(call, name)) is not None] for name in ("ttft_ms", "total_ms"))
    return LoggedRun(
        run_id=calls[0].run_id,
        started=min(call.timestamp for call in calls),
        models=sorted({qualified(call.model, call.target) for call in calls}),
        calls=len(calls),
        failed=sum(not call.ok for call in calls),
        median_ttft_ms=statistics.median(ttft) if ttft else None,
        median_total_ms=statistics.median(total) if total else None,
    )


def log_history(folder: RunFolder, files: list[Path]) -> tuple[list[LoggedRun], list[Fault]]:
    """The log's runs that this one was chosen from, oldest first, and whether the folder lacks calls that it has."""
    plan, name = folder.plan, folder.calls_file.name
    published = {sha256(line) for line in whole_lines(folder.calls_file)}
    runs: dict[str, dict[str, _Call]] = defaultdict(dict)
    benchmark, lacking = plan.fingerprints()["benchmark"][:16], {}
    subjects = {call.subject for call, _ in _calls([folder.calls_file], benchmark) if call.phase == "measure"}
    for call, line in _calls(files, benchmark):
        if call.run_id == plan.run_id or call.subject in subjects:
            runs[call.run_id][call.id] = call
        if call.run_id == plan.run_id and sha256(line) not in published:
            lacking[call.id] = call
    faults = []
    if lacking:
        problem = (
            f"The log has calls of this run that are not here as it has them: {len(lacking):,}, the first with the id "
            f"{next(iter(lacking))}. They were changed, dropped, or lost to a full disk."
        )
        chinese = f"日志中本次运行有 {len(lacking):,} 次调用与这里的不符，第一个的 id 为 {next(iter(lacking))}。它们被改动、删除，或因磁盘已满而丢失。"
        faults.append(Fault(name, None, problem, chinese))
    elif published and plan.run_id not in runs:
        faults.append(
            Fault(
                name,
                None,
                "The log has no call of this run, so it is not the log that the run wrote.",
                "日志中没有本次运行的调用，因此不是它写入的日志。",
            )
        )
    rivals = (
        list(calls.values())
        for run_id, calls in runs.items()
        if run_id == plan.run_id or any(call.phase == "measure" for call in calls.values())  # not just as a judge
    )
    return sorted(map(_described, rivals), key=lambda run: run.started), faults
