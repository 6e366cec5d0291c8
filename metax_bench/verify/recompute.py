"""Making a folder's numbers and pages again, and judging where they differ."""

import dataclasses
import json
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from metax_bench import __version__, plugins
from metax_bench.analysis.evaluation import Evaluation, Evidence, evaluate
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import pretty_json
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan, called_models
from metax_bench.evidence.seal import missing
from metax_bench.evidence.summary import ANALYSIS_VERSION, STATISTICS, Summary
from metax_bench.report.files import document_of, report_files
from metax_bench.report.sentences import worded
from metax_bench.report.spreadsheets import CSV_FILE, WORKBOOK_FILE
from metax_bench.report.summary import derived_files, summarise
from metax_bench.verify.numbers import agrees, file_changes, summary_changes, summary_notes
from metax_bench.verify.pages import TableCheck, figures, first_difference, page_tables
from metax_bench.verify.parquet import parquet_fault
from metax_bench.verify.results import Change
from metax_bench.verify.spreadsheets import spreadsheet_faults

Reason = tuple[str, str]  # in English and Chinese


@dataclasses.dataclass
class Recomputation:
    """`unconfirmed` says why something differs through no fault. `covered` names the files that were held to account."""

    summary: Summary
    faults: list[Fault] = dataclasses.field(default_factory=list)
    changes: list[Change] = dataclasses.field(default_factory=list)
    notes: list[Change] = dataclasses.field(default_factory=list)
    unconfirmed: Reason | None = None
    differing_files: list[str] = dataclasses.field(default_factory=list)
    covered: set[str] = dataclasses.field(default_factory=set)
    wording_compared: bool = False


def recompute(folder: RunFolder, loaded: Evidence | None = None) -> Recomputation:
    """Check a reported folder's derived files. Evidence that was `loaded` to write its Parquet is not read again."""
    published = folder.summary
    evidence = loaded or Evidence.load(folder, published.language)
    evaluation = evaluate(evidence)
    found = Recomputation(summary := summarise(evidence, evaluation))
    if not loaded and (fault := parquet_fault(folder.calls_file, folder.parquet_file)):
        found.faults.append(fault)
    other_suite = _other_suite(folder.plan)
    found.faults += [] if other_suite else evaluation.faults
    found.changes, found.notes = summary_changes(published, summary), summary_notes(published, summary)
    data = _check_data_files(folder, found, evaluation)
    found.covered |= {
        folder.summary_file.name,
        folder.parquet_file.name,
        folder.markdown_file.name,
        folder.html_file.name,
    }

    if found.changes:
        found.unconfirmed = other_suite or _other_rules(published)
        found.differing_files = list(dict.fromkeys(change.file for change in found.changes))
        found.faults += [] if found.unconfirmed else [_fault_of(found.changes, name) for name in found.differing_files]
        return found
    if published.schema > 1:  # in format 1, files of these names are the author's own
        found.faults += [] if loaded else spreadsheet_faults(folder, published, published.release == summary.release)
        found.covered |= {CSV_FILE, WORKBOOK_FILE, STATISTICS}
    if published.release == summary.release:
        found.wording_compared = True
        found.faults += _whole_faults(folder, _confirmed(folder.plan, published, summary), data)
        found.covered |= data.keys()
    else:
        _check_tables(folder, found, published)
    return found


def _other_suite(plan: Plan) -> Reason | None:
    try:
        made, now = plan.provenance, plugins.load("suites", plan.provenance.suite).version
    except SettingsError:
        return None
    english = f"It is a run of version {made.suite_version} of {made.suite}, and this is {now}."
    chinese = f"这是 {made.suite} 第 {made.suite_version} 版的运行，而本机安装的是第 {now} 版。"
    return (english, chinese) if now != made.suite_version else None


def _other_rules(published: Summary) -> Reason | None:
    if published.analysis_version != ANALYSIS_VERSION:
        return (
            f"It was reported by analysis version {published.analysis_version}, and this is {ANALYSIS_VERSION}.",
            f"该报告由第 {published.analysis_version} 版分析规则生成，而本版本是第 {ANALYSIS_VERSION} 版。",
        )
    return _later_release(published)


def _later_release(published: Summary) -> Reason | None:
    made = published.release.version if published.release else "0"
    theirs, ours = ([int(part) for part in re.findall(r"[0-9]{1,9}", version)] for version in (made, __version__))
    english = f"It was reported by metax-bench {made}, and this is {__version__}. Upgrade to confirm it."
    return (
        (english, f"该报告由 metax-bench {made} 生成，而本机是 {__version__}。请升级后再核验。")
        if theirs > ours
        else None
    )


def _fault_of(changes: list[Change], file: str) -> Fault:
    name, says, gives = next(
        (change.name, change.published, change.recomputed) for change in changes if change.file == file
    )
    return Fault(
        file,
        None,
        f"It says that {name} is {says}, where the evidence gives {gives}.",
        f"其中 {name} 为 {says}，而证据给出的是 {gives}。",
    )


def _check_data_files(folder: RunFolder, found: Recomputation, evaluation: Evaluation) -> dict[str, bytes]:
    """Compare the evaluator's JSON files, and return its others, which only the same release can compare."""
    present, files = folder.files(), derived_files(folder, found.summary, evaluation)
    del files[folder.summary_file.name]
    others = {}
    for name, content in ({folder.items_file.name: b""} | files).items():
        if not name.endswith((".json", ".jsonl")) or (name not in present and name != folder.items_file.name):
            others[name] = content
            continue
        found.covered.add(name)
        try:
            found.changes += file_changes(name, present[name].read_bytes() if name in present else b"", content)
        except (ValueError, RecursionError):
            found.faults.append(Fault(name, None, "It is not valid JSON.", "它不是有效的 JSON。"))
    return others


def _confirmed(plan: Plan, published: Summary, recomputed: Summary) -> Summary:
    """The recomputed summary with the published digits, so that a value on the edge of rounding reads the same."""
    summary = replace(recomputed, measurements=published.measurements, gates=published.gates)
    for name in ("flags", "findings"):
        theirs, ours = getattr(published, name), getattr(recomputed, name)
        pairs = list(zip(theirs, ours, strict=False))
        if len(theirs) == len(ours) and all(
            a.params.keys() == b.params.keys() and agrees(a.params, b.params) for a, b in pairs
        ):
            setattr(summary, name, [replace(own, params=said.params) for said, own in pairs])
    return worded(plan, summary, published.language)


def _whole_faults(folder: RunFolder, summary: Summary, others: dict[str, bytes]) -> list[Fault]:
    """The first line at which each file differs from the one that this release makes."""
    present = folder.files()
    files = {folder.summary_file.name: pretty_json(summary), **others, **report_files(folder, summary)}
    faults = (
        first_difference(n, present[n].read_bytes(), text) if n in present else missing(n) for n, text in files.items()
    )
    return [fault for fault in faults if fault]


def _quotable(summary: Summary) -> Iterator[str]:
    """The figures that a sentence on a finding may hold, however it is worded."""
    for finding in summary.findings:
        for figure in figures(json.dumps(msgspec.to_builtins(finding.params), ensure_ascii=False, indent=0)):
            yield from (figure, figure.removesuffix(".0"))


def _check_tables(folder: RunFolder, found: Recomputation, published: Summary) -> None:
    plan, present = folder.plan, folder.files()
    summary = _confirmed(plan, published, found.summary)
    names = {
        *plan.models,
        *called_models(plan.work),
        *(n for m in summary.measurements for n in (m.name, m.group) if n),
    }
    check = TableCheck(document_of(folder, summary), names, set(_quotable(summary)))
    for name in (folder.markdown_file.name, folder.html_file.name):
        if name not in present:
            found.faults.append(missing(name))
            continue
        tables = page_tables(name, present[name].read_bytes())
        misfits = list(check.misfits(tables)) if tables else [[]]
        wrong = [(row, unknown[0]) for row in misfits if (unknown := check.unknown(row))]
        if wrong and not _later_release(published):
            row, figure = " | ".join(wrong[0][0])[:200], wrong[0][1]
            english = f"The evidence does not give the figure {figure}, in the row “{row}”."
            found.faults.append(Fault(name, None, english, f"“{row}”这一行中的数字 {figure} 无法由证据得出。"))
        elif misfits:
            row = " | ".join(misfits[0])[:200]
            found.differing_files.append(name)
            found.unconfirmed = _later_release(published) or (
                f"A table in {name} does not have the recomputed figures in their places, from the row “{row}”.",
                f"{name} 中有表格的数字与重算结果的位置不符，始于“{row}”这一行。",
            )
