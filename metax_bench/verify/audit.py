"""The steps of a run, taken again as a check. It is offline, and writes nothing."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench import plugins
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.chain import chain_end, chain_faults
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.folder import GIT_ATTRIBUTES, Parent, RunFolder
from metax_bench.evidence.seal import Seal, file_faults, read_seal, signature_faults
from metax_bench.evidence.signing import key_fingerprint, trusted_fingerprints
from metax_bench.evidence.summary import ANALYSIS_VERSION, Summary
from metax_bench.evidence.timestamps import read_roots, read_token
from metax_bench.verify.accounting import plan_faults, reply_faults
from metax_bench.verify.history import log_files, log_history
from metax_bench.verify.report import verification_document as verification_document
from metax_bench.verify.results import Fault as Fault, Verification as Verification

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

    from metax_bench.suites.base import Suite

_ALWAYS_LISTED = ("signature", "files", "chain", "plan", "report", "signer", "expect", "timestamps", "log")


def verify(
    folder: RunFolder | Path | str,
    *,
    signer: str | Path | None = None,
    expect: str | None = None,
    log: Path | str | None = None,
    timestamp_root: Path | str | None = None,
    recompute: bool = True,
    run_code: bool = False,
) -> Verification:
    """Check a run's folder. Whatever is wrong in it is a fault in the result; only wrong arguments raise.

    `signer`, `expect` and `timestamp_root` pin what the reader got elsewhere: the author's key, the seal's digest and
    a time-stamp authority's root certificate. `log` is the author's daily log. Code that a model wrote is run
    again, in the suite's sandbox, only with `run_code`.
    """
    run = RunFolder(folder.path if isinstance(folder, RunFolder) else folder)
    if not run.sealed:
        RunFolder.open(run.path)
    keys = None if signer is None else trusted_fingerprints(signer)
    digest = None if expect is None else expect.strip().lower().removeprefix("sha256:")
    if digest is not None and not re.fullmatch("[0-9a-f]{64}", digest):
        raise SettingsError("--expect needs the seal's whole digest: 64 hexadecimal digits.")
    roots = None if timestamp_root is None else read_roots(Path(timestamp_root))
    logs = None if log is None else log_files(Path(log))

    audit = _Audit(run)
    if irregular := run.irregular_files():
        audit.check("files", lambda: [Fault(name, None, "It is a link or a device.") for name in irregular])
    else:
        audit.check_seal(keys, digest, roots)
        audit.check_evidence(logs)
        if recompute:
            audit.check_report()
        audit.check_code(run_code)
    return audit.conclude(recompute)


def recomputed(folder: RunFolder) -> tuple[Summary, dict[str, bytes]]:
    """The summary that this release makes of a reported run's evidence, and every file that follows, by name."""
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.report.files import report_files
    from metax_bench.report.summary import derived_files, summarise
    from metax_bench.run.steps import evaluate

    published = folder.summary
    evidence = Evidence.load(folder, published.language)
    evaluation = evaluate(evidence)
    summary = msgspec.structs.replace(summarise(evidence, evaluation), analysis_version=published.analysis_version)
    return summary, derived_files(folder, summary, evaluation) | report_files(folder, summary)


def report_faults(folder: RunFolder, files: dict[str, bytes]) -> list[Fault]:
    """The first line at which each derived file differs from `files`, and the first wrong row of the Parquet."""
    from metax_bench.analysis.tables import parquet_fault
    from metax_bench.verify.numbers import first_difference

    present = folder.files()
    faults = [parquet_fault(folder.calls_file, folder.parquet_file)]
    for name, content in ({folder.items_file.name: b""} | files).items():
        if name in present:
            faults.append(first_difference(name, present[name].read_bytes(), content))
        elif name in files:
            faults.append(Fault(name, None, "It is missing."))
    return [fault for fault in faults if fault]


class _Audit:
    """One folder's checks, and what they have found so far."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.seal: Seal | None = None
        self.found = Verification(sealed=folder.sealed, checks=dict.fromkeys(_ALWAYS_LISTED, "skipped"))

    def check(self, name: str, find: Callable[[], list[Fault]], file: Path | None = None) -> bool:
        """Record a check. If it cannot read what it needs, that is a fault of `file`."""
        try:
            faults = find()
        except (EvidenceError, OSError) as error:
            faults = [Fault((file or self.folder.plan_file).name, None, self._without_path(error))]
        self.found.faults += [fault for fault in faults if fault not in self.found.faults]
        self.found.checks[name] = "failed" if faults or self.found.checks.get(name) == "failed" else "passed"
        return not faults

    def _without_path(self, error: Exception) -> str:
        return str(error).replace(f"{self.folder.path}{os.sep}", "").replace(f"{self.folder}/", "")

    def check_seal(self, keys: set[str] | None, digest: str | None, roots: "list[Certificate] | None") -> None:
        folder, found = self.folder, self.found

        def signature() -> list[Fault]:
            found.seal_sha256 = file_sha256(folder.seal_file)
            seal = read_seal(folder)
            if not (faults := signature_faults(folder, seal)):
                self.seal, found.signer = seal, seal.signer
            return faults

        def pinned(name: str, actual: str | None, allowed: set[str], what: str) -> None:
            problem = f"Its {what} is {actual}, not the one that was given." if actual else "There is no valid seal."
            self.check(name, lambda: [] if actual in allowed else [Fault(folder.seal_file.name, None, problem)])

        if folder.sealed:
            self.check("signature", signature, folder.seal_file)
        if keys:
            pinned("signer", found.signer and key_fingerprint(found.signer), keys, "key")
        if digest:
            pinned("expect", found.seal_sha256, {digest}, "digest")
        if seal := self.seal:
            self.check("files", lambda: file_faults(folder, seal))
        if roots or folder.plan_token_file.exists() or folder.seal_token_file.exists():
            self.check("timestamps", lambda: self._token_faults(roots))

    def _token_faults(self, roots: "list[Certificate] | None") -> list[Fault]:
        folder, faults = self.folder, []
        for file, token in ((folder.plan_file, folder.plan_token_file), (folder.seal_file, folder.seal_token_file)):
            if token.exists() and file.exists():
                try:
                    self.found.timestamps.append(read_token(file.name, token.read_bytes(), file.read_bytes(), roots))
                except ValueError as error:
                    faults.append(Fault(token.name, None, str(error)))
            elif roots and file == folder.seal_file:
                faults.append(Fault(token.name, None, "A root was given, but the seal has no time stamp."))
        return faults

    def check_evidence(self, logs: list[Path] | None) -> None:
        folder, found, seal = self.folder, self.found, self.seal

        def plan() -> list[Fault]:
            found.run_id = folder.plan.run_id
            found.language = found.language if found.status else folder.plan.language
            found.calls, found.operations = (
                chain_end(path, folder.plan_file)[0] for path in (folder.calls_file, folder.operations_file)
            )
            if seal and (seal.run_id != found.run_id or not folder.plan.work):
                return [Fault(folder.plan_file.name, None, "It is not a plan of the run that the seal names.")]
            return []

        def summary() -> list[Fault]:
            published, parent = folder.summary, folder.observation("parent", Parent)
            found.status, found.attribution = published.status, published.attribution
            found.language, found.parent_seal_sha256 = published.language, parent.seal_sha256 if parent else None
            if seal and seal.analysis_version != published.analysis_version:
                return [Fault(folder.summary_file.name, None, "Its analysis version is not the seal's.")]
            return []

        def history() -> list[Fault]:
            found.logged_runs, faults = log_history(folder, logs or [])
            return faults

        if seal:
            self.check("files", summary, folder.summary_file)
        if not self.check("plan", plan):
            return
        found.checks["plan"] = "skipped"
        if not folder.plan.work:  # a bare log has neither a chain nor a plan to hold it against
            return
        if self.check("chain", lambda: chain_faults(folder, *(seal.ends if seal else ()))):
            self.check("plan", lambda: plan_faults(folder, complete=found.status == "completed"))
            if folder.replies_file.exists():
                self.check("replies", lambda: reply_faults(folder))
        if logs:
            self.check("log", history)

    def _other_analysis(self, seal: Seal) -> str | None:
        if seal.analysis_version != ANALYSIS_VERSION:
            return f"It was reported by analysis version {seal.analysis_version}, and this is {ANALYSIS_VERSION}."
        made, suite = self.folder.plan.provenance, self._suite()
        if suite and suite.version != made.suite_version:
            return f"It is a run of version {made.suite_version} of {made.suite}, and this is {suite.version}."
        return None

    def _suite(self) -> "type[Suite] | None":
        with contextlib.suppress(SettingsError):
            suite: type[Suite] = plugins.load("suites", self.folder.plan.provenance.suite)
            return suite
        return None

    def check_report(self) -> None:
        from metax_bench.verify.numbers import changes

        folder, found = self.folder, self.found
        sound = found.checks["plan"] == "passed" and not any(folder.is_evidence(fault.file) for fault in found.faults)
        if not (self.seal and found.status and sound):
            return
        try:
            found.unconfirmed = self._other_analysis(self.seal)
            summary, files = recomputed(folder)
            faults = report_faults(folder, files)
        except SettingsError as error:  # a plug-in or an extra is not installed here
            found.unconfirmed = self._without_path(error)
            return
        except Exception as error:  # evaluators are plug-ins, and a stranger wrote their input
            problem = f"It cannot be recomputed: {type(error).__name__}: {self._without_path(error)}"
            faults = [Fault(folder.summary_file.name, None, problem)]
        else:
            found.changes = changes(folder.summary, summary)
            covered = {*files, folder.parquet_file.name, GIT_ATTRIBUTES}
            found.not_recomputed = [
                name for name in self.seal.files if name not in covered and not folder.is_evidence(name)
            ]
        if faults and found.unconfirmed:
            found.checks["report"], found.differing_files = "differs", [fault.file for fault in faults]
        else:
            found.unconfirmed = None
            self.check("report", lambda: faults)

    def check_code(self, run_code: bool) -> None:
        """A suite whose verdicts come from running code has `run_again`, which describes each that now differs."""
        folder = self.folder
        if self.found.faults or not folder.operations_file.exists():
            return
        if run_again := getattr(self._suite(), "run_again", None):
            self.found.checks["code"] = "skipped"
            if run_code:
                self.check(
                    "code", lambda: [Fault(folder.operations_file.name, None, text) for text in run_again(folder)]
                )

    def conclude(self, recompute: bool) -> Verification:
        found = self.found
        place: dict[str, int] = {}
        for fault in found.faults:
            place.setdefault(fault.file, len(place))
        found.faults.sort(key=lambda fault: (place[fault.file], fault.line is None))
        if not found.faults:
            confirmed = found.checks["report"] == "passed"
            found.verdict = "unsealed" if not found.sealed else "verified" if confirmed else "intact"
            found.ok = confirmed or (found.sealed and not recompute)
        return found
