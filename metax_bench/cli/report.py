"""`metax-bench report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError


def report(
    evidence: list[Path],
    /,
    *,
    out: Path | None = None,
    lang: Literal["en", "zh"] | None = None,
    title: str = "",
    users: float | None = None,
    rate: float | None = None,
    seal_partial: bool = False,
    timestamp: str | None = None,
    json: bool = False,
) -> int:
    """Rebuild a report from a run's evidence, or from bare logs, without a call. Several runs become a study.

    Args:
        evidence: Runs' folders, or JSONL logs. An unfinished run is reported in place; all else in a new folder.
        out: The new folder. Default: a new one under reports/.
        lang: The report's language. Default: the run's own.
        title: For a study: its heading.
        users: For a study: how many users at once the cards are to serve.
        rate: For a study: or how many calls a second.
        seal_partial: Seal an unfinished run as partial. It can then no longer be resumed.
        timestamp: The URL of an RFC 3161 authority, to stamp the seal's time.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import show_run
    from metax_bench.evidence.folder import RunFolder
    from metax_bench.run.reopen import is_run, reopen
    from metax_bench.run.reporting import analyse

    if (len(evidence) > 1 or title or users is not None or rate is not None) and all(map(is_run, evidence)):
        from metax_bench.study.assembling import assemble
        from metax_bench.study.plan import need_of

        if seal_partial:
            raise SettingsError("A study is made of sealed runs. Use --seal-partial on each run by itself first.")
        need = need_of(None if users is None and rate is None else {"users": users, "rate": rate})
        return show_run(assemble(evidence, out, title=title, need=need, language=lang, timestamp=timestamp), json)
    if title or users is not None or rate is not None:
        raise SettingsError("--title, --users and --rate are for a study, which is made of runs' folders.")
    if (seal_partial or timestamp) and not all(map(is_run, evidence)):
        raise SettingsError("A bare log has no plan, and is never sealed. Leave out --seal-partial and --timestamp.")
    folder = RunFolder(evidence[0])
    if len(evidence) > 1 or not is_run(folder.path) or folder.sealed or out:
        folder = reopen(evidence, out)
    return show_run(analyse(folder, lang, seal_partial=seal_partial, timestamp=timestamp), json)


def main(arguments: Sequence[str]) -> int:
    return invoke(report, "report", arguments)
