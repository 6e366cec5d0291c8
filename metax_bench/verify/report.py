"""What `verify` found, for a reader: the verdict first, then the checks, then what they leave open."""

from collections.abc import Iterator

from metax_bench.evidence.signing import key_fingerprint
from metax_bench.language import Language
from metax_bench.report.attribution import grade_name
from metax_bench.report.compose import cautions
from metax_bench.report.document import Bullets, Document, Notice, Paragraph, Part, Section, Table
from metax_bench.text import number
from metax_bench.verify.results import Verification

MOST_ROWS = 40  # --json has them all

CHECKS = {
    "signature": ("The seal is signed by the key that it names", "封印由其所列的密钥签名"),
    "files": ("No file was changed, removed or added since", "此后没有文件被修改、删除或添加"),
    "chain": ("Each line names the hash of the one before", "每行都记录了前一行的哈希"),
    "plan": ("Each line agrees with the plan and with itself", "每行都与计划一致，且不自相矛盾"),
    "replies": ("The saved replies are the ones that came", "保存的回复与实际收到的一致"),
    "runs": ("Each run inside passes all these checks", "其中的每次运行都通过了以上各项检查"),
    "report": (
        "The summary, the verdicts and the tables follow from the evidence",
        "摘要、各项结论和表格均可由证据重算得出",
    ),
    "code": ("The models' code gives the same verdicts (--run-code)", "重新运行模型的代码，结论相同（--run-code）"),
    "signer": ("The key is the one you gave (--signer)", "密钥与你提供的一致（--signer）"),
    "expect": ("The seal is the one you gave (--expect)", "封印与你提供的一致（--expect）"),
    "timestamps": ("The time stamps are for these files", "时间戳对应这些文件"),
    "log": ("The folder lacks no call in the author's log (--log)", "作者日志中的调用都在文件夹里（--log）"),
}
_RESULTS = {
    "passed": ("yes", "是"),
    "failed": ("NO", "否"),
    "differs": ("not confirmed", "未确认"),
    "skipped": ("not checked", "未检查"),
}


def verification_document(verification: Verification, language: Language | None = None) -> Document:
    """In the run's own language, unless another is given."""
    found, say = verification, language or verification.language
    rows = [[say(*claim), say(*_RESULTS[found.checks[name]])] for name, claim in CHECKS.items() if name in found.checks]
    checks = Table(say("The checks", "检查项"), [say("Check", "检查"), say("Holds", "是否成立")], rows, labels=2)
    faults = [say(str(fault), fault.in_chinese()) for fault in found.faults[1:MOST_ROWS]]
    sections = [
        Section(say("Verdict", "结论"), [checks, *_identity(found, say)]),
        Section(say("Further faults", "其他问题"), [Bullets(faults)] if faults else []),
        Section(say("Changed numbers", "有出入的数字"), _changes(found, say)),
        Section(
            say("The result, recomputed", "重算的结果"),
            [part for part in found.opening.get(say, []) if not isinstance(part, Notice)],
        ),
        Section(say("Notes", "附注"), _notes(found, say)),
        Section(say("The author's log", "作者的日志"), _runs(found, say)),
        Section(say("What this leaves open", "尚未确认的事项"), [Bullets(list(_limits(found, say)))]),
    ]
    lead = [_verdict(found, say), *_cautions(found, say)]
    return Document(say("Verification", "核验"), say, lead, [section for section in sections if section.parts])


def cause(found: Verification, say: Language) -> str:
    """Why a folder is not verified."""
    if found.faults:
        return say(str(found.faults[0]), found.faults[0].in_chinese())
    if not found.sealed:
        return say("The run is not sealed.", "该运行尚未封存。")
    return say(found.unconfirmed or "", found.unconfirmed_chinese or "")


def _but_additions(found: Verification, say: Language = Language.EN) -> str:
    added = any(name.startswith("extra/") for name in found.not_recomputed)
    return (
        say(" The author's additions are sealed, but not checked.", "作者添加的内容已封存，但未经核验。")
        if added
        else ""
    )


def _verdict(found: Verification, say: Language) -> Part:
    if found.faults:
        return Notice(say("Faulty. ", "核验未通过。") + cause(found, say))
    if not found.sealed:
        return Notice(
            say(
                "Not sealed: the run is unfinished, or comes from a bare log. Nothing here is signed.",
                "未封存：运行尚未完成，或来自没有计划的日志。其中的内容均未签名。",
            )
        )
    if found.verdict == "verified":
        lines = found.calls + found.operations
        if not found.wording_compared:
            return Paragraph(
                say(
                    f"Verified: the report's numbers follow from the {lines:,} sealed lines of evidence. Another release "
                    "made its pages, so their wording was not compared; the result below is in this release's words.",
                    f"核验通过：报告中的数字均可由已封存的 {lines:,} 行证据得出。报告由另一版本生成，因此未比对其措辞；下面的结果由本版本表述。",
                )
            )
        return Paragraph(
            say(
                f"Verified: the report's text and tables follow from the {lines:,} sealed lines of evidence."
                + _but_additions(found),
                f"核验通过：报告的正文和表格均可由已封存的 {lines:,} 行证据得出。" + _but_additions(found, Language.ZH),
            )
        )
    intact = say(
        "Intact, but not confirmed: the evidence is as it was sealed, and this release did not reproduce the report. ",
        "证据完好，但报告未获确认：证据与封存时一致，而本版本未能重现该报告。",
    )
    return Notice((intact + cause(found, say)).strip())


def _cautions(found: Verification, say: Language) -> Iterator[Part]:
    if not found.opening:  # or it has them, for each model
        yield from cautions(found.status, found.attribution, say)
    else:
        yield from (part for part in found.opening[say] if isinstance(part, Notice))
    if others := sum(run.run_id != found.run_id for run in found.logged_runs):
        yield Notice(
            say(
                f"Other runs of this benchmark in the author's log: {others:,}. This one may be the best of them.",
                f"作者的日志中还有同一基准的 {others:,} 次运行，本次可能是其中最好的一次。",
            )
        )


def _identity(found: Verification, say: Language) -> list[Part]:
    facts = {
        say("Run", "运行"): found.run_id,
        say("Attribution", "归属"): found.attribution and grade_name(found.attribution, say),
        say("Seal", "封印"): found.seal_sha256,
        say("Signed by", "签名密钥"): found.signer and key_fingerprint(found.signer),
        say("Scored again from the seal", "重新评分所依据的封印"): found.parent_seal_sha256,
    }
    for stamp in found.timestamps:
        trust = say("trusted", "可信") if stamp.trusted else say("signature not checked", "未核对签名")
        facts[say(f"{stamp.file} existed by", f"{stamp.file} 的时间戳")] = f"{stamp.time} ({stamp.authority}; {trust})"
    known = [f"{name}{say(': ', '：')}{value}" for name, value in facts.items() if value]
    return [Bullets(known)] if known else []


def _changes(found: Verification, say: Language) -> list[Part]:
    parts: list[Part] = []
    if found.changes:
        rows = [[change.name, change.published, change.recomputed] for change in found.changes[:MOST_ROWS]]
        caption = say(f"Not reproduced: {len(found.changes):,}", f"有 {len(found.changes):,} 处未能重现")
        parts.append(Table(caption, say("What,Published,Recomputed", "项目,发布值,重算值").split(","), rows))
    elif found.differing_files:
        parts.append(Paragraph(say("No number in summary.json differs.", "summary.json 中的数字均无出入。")))
    if names := ", ".join(found.differing_files):
        text = say(
            f"These files come out differently: {names}. An honest report from another release can differ like this, "
            "and so can an edited one. Check it with the release that plan.json names, or read the report that "
            "metax-bench report makes from the same evidence.",
            f"以下文件的重算结果不同：{names}。其他版本生成的真实报告会如此，被改动过的报告也会如此。"
            "请用 plan.json 所列的版本核验，或阅读 metax-bench report 由同一证据生成的报告。",
        )
        parts.append(Paragraph(text))
    return parts


def _notes(found: Verification, say: Language) -> list[Part]:
    rows = [[note.name, note.recomputed] for note in found.notes[:MOST_ROWS]]
    caption = say(
        f"Computed or doubted here, and not in the report: {len(found.notes):,}",
        f"本版本算出或存疑、而报告中没有的 {len(found.notes):,} 项",
    )
    return [Table(caption, [say("What", "项目"), say("Recomputed", "重算值")], rows)] if rows else []


def _runs(found: Verification, say: Language) -> list[Part]:
    rows = [
        [
            run.run_id[:8] + (say(" (this one)", "（本次）") if run.run_id == found.run_id else ""),
            run.started[:19],
            ", ".join(run.models),
            *map(number, (run.calls, run.failed, run.median_ttft_ms, run.median_total_ms)),
        ]
        for run in found.logged_runs
    ]
    header = say(
        "Run,Started (UTC),Models,Calls,Failed,TTFT P50,Total P50",
        "运行,开始（UTC）,模型,调用数,失败,TTFT P50,总耗时 P50",
    )
    caption = say("Runs of the same benchmark; times in milliseconds", "同一基准的各次运行；时间单位为毫秒")
    return [Table(caption, header.split(","), rows, labels=3)] if rows else []


def _limits(found: Verification, say: Language) -> Iterator[str]:
    if found.anchored:
        yield say(
            "Nothing has changed since that digest or time stamp was made. Until then, the author could write anything.",
            "自该摘要或时间戳生成以来，内容没有变化；但在那之前，作者可以写入任何内容。",
        )
    elif found.checks.get("signer") == "passed":
        yield say(
            "Only the holder of that key could have rewritten this folder. A digest that was published at the time "
            "(--expect), or a trusted time stamp, would show that they have not.",
            "只有该密钥的持有者能重写此文件夹。当时公开的封印摘要（--expect）或可信的时间戳才能说明其未被重写。",
        )
    else:
        yield say(
            "The author, or anyone else, could have rewritten everything and signed it again, so completeness is "
            "unproven. Pin what you got elsewhere with --expect, --signer or --timestamp-root.",
            "作者或任何人都可能重写全部内容并重新签名，因此无法确认证据是否完整。"
            "请用 --expect、--signer 或 --timestamp-root 核对你从别处获得的信息。",
        )
    if any(not stamp.trusted for stamp in found.timestamps):
        yield say(
            "Anyone can make a time stamp. It shows a time only under a root that you trust (--timestamp-root).",
            "任何人都能制作时间戳，只有在你信任的根证书下（--timestamp-root）它才能说明时间。",
        )
    if names := ", ".join(found.not_recomputed[:MOST_ROWS]) + ("…" if len(found.not_recomputed) > MOST_ROWS else ""):
        yield say(f"Sealed, but not recomputed: {names}.", f"已封存但未重算：{names}。")
    if found.checks.get("log") == "skipped":
        yield say(
            "This may be the best of many runs. Ask for the author's log, and give it with --log.",
            "本次运行可能是多次运行中最好的一次。请向作者索取日志，并用 --log 指定。",
        )
    yield say(
        "A client's log cannot show which GPU answered. The report's “Who answered” says what is known.",
        "客户端的日志无法说明是哪块 GPU 作答。已知的情况见报告的“算力归属”一节。",
    )
