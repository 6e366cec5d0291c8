"""`metax-bench verify`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke
from metax_bench.errors import MetaXError


def check(
    folder: Path,
    /,
    *,
    signer: str | None = None,
    expect: str | None = None,
    timestamp_root: Path | None = None,
    log: Path | None = None,
    run_code: bool = False,
    lang: Literal["en", "zh"] | None = None,
    json: bool = False,
) -> int:
    """Check a run's seal, files and calls, and recompute its report from the evidence. It works offline.

    Args:
        folder: A run's folder.
        signer: The author's public key, its SHA256 fingerprint, or a file that holds it.
        expect: The seal's digest, as the author published it.
        timestamp_root: The root certificate (PEM) of a time-stamp authority that you trust.
        log: The author's log, or its folder. Other runs of the same benchmark in it are listed.
        run_code: Also run the code that models wrote again, in a sandbox, and compare the verdicts.
        lang: The language to print in. Default: the report's.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import print_json
    from metax_bench.language import Language
    from metax_bench.report.console import show
    from metax_bench.report.document import Paragraph
    from metax_bench.text import one_line
    from metax_bench.verify import verification_document, verify
    from metax_bench.verify.report import cause

    try:
        found = verify(folder, signer=signer, expect=expect, log=log, timestamp_root=timestamp_root, run_code=run_code)
    except MetaXError as error:
        raise type(error)(error.chinese if lang == "zh" and error.chinese else str(error)) from None
    say = Language(lang or found.language)
    document = verification_document(found, say)
    if json:
        print_json(found)
    else:
        result, *rest = document.sections
        show([*document.lead, *result.parts])
        for section in rest:
            show([Paragraph(""), Paragraph(section.title), *section.parts])
    if not found.ok:
        print(one_line(f"metax-bench: {say('Not verified. ', '未通过核验。')}{cause(found, say)}"), file=sys.stderr)
    return 0 if found.ok else 1


def main(arguments: Sequence[str]) -> int:
    return invoke(check, "verify", arguments)
