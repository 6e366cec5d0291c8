"""The steps of a run, taken again as a check. It is offline, and writes nothing."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from metax_bench import plugins
from metax_bench.errors import EvidenceError, MetaXError, NewerFormatError, SettingsError
from metax_bench.evidence.chain import chain_end, chain_faults
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import GIT_ATTRIBUTES, Parent, RunFolder
from metax_bench.evidence.seal import Seal, file_faults, read_seal, signature_faults
from metax_bench.evidence.signing import key_fingerprint, trusted_fingerprints
from metax_bench.evidence.timestamps import read_roots, read_token
from metax_bench.language import Language
from metax_bench.verify.accounting import plan_faults, reply_faults
from metax_bench.verify.history import log_files, log_history
from metax_bench.verify.results import Verification

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

    from metax_bench.analysis.evaluation import Evidence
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
    """Check a run's folder. Whatever is wrong in it is a fault in the result; wrong arguments and a broken machine raise.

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
        raise SettingsError(
            "--expect needs the seal's whole digest: 64 hexadecimal digits.",
            "--expect 需要完整的封印摘要：64 位十六进制数字。",
        )
    roots = None if timestamp_root is None else read_roots(Path(timestamp_root))
    logs = None if log is None else log_files(Path(log))

    audit = _Audit(run)
    if irregular := run.irregular_files():
        audit.check(
            "files",
            lambda: [Fault(name, None, "It is a link or a device.", "它是链接或设备文件。") for name in irregular],
        )
    else:
        audit.check_seal(keys, digest, roots)
        audit.check_evidence(logs)
        audit.check_runs(lambda inner: verify(inner, log=log, recompute=recompute, run_code=run_code))
        if recompute:
            audit.check_report()
        audit.check_code(run_code)
    return audit.conclude(recompute)


def faults_if_sealed(folder: RunFolder, loaded: "Evidence | None" = None) -> list[Fault]:
    """What `verify` would hold against a reported folder, once it was sealed as it stands."""
    from metax_bench.verify.recompute import recompute

    folder.check_regular()
    faults = chain_faults(folder) or plan_faults(folder, folder.summary.status == "completed") or reply_faults(folder)
    if faults:
        return faults
    found = recompute(folder, loaded)
    unconfirmed = [Fault(name, None, *found.unconfirmed) for name in found.differing_files if found.unconfirmed]
    return found.faults + unconfirmed


def _check_machine() -> None:
    """Raise unless the libraries give a known answer, so that their failure is never blamed on a folder."""
    try:
        import pandas as pd
        import pyarrow as pa

        from metax_bench.analysis.statistics import proportion_interval
        from metax_bench.verify import recompute  # noqa: F401

        table: pd.DataFrame = pa.table({"group": ["a", "a"], "value": [1.0, 3.0]}).to_pandas()
        if table.groupby("group").value.median().tolist() != [2.0] or (proportion_interval(1, 1) or (0, 0))[1] != 1:
            raise ArithmeticError("a known sum came out wrong")
    except Exception as error:  # a broken installation can fail in any way
        raise MetaXError(
            f"This machine cannot recompute a report ({type(error).__name__}: {error}). That says nothing of the "
            "folder. Install metax-bench and its libraries again.",
            f"本机无法重算报告（{type(error).__name__}），这与该文件夹无关。请重新安装 metax-bench 及其依赖库。",
        ) from None


class _Audit:
    """One folder's checks, and what they have found so far."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.seal: Seal | None = None
        self._inner_unchecked: list[str] = []
        self.found = Verification(sealed=folder.sealed, checks=dict.fromkeys(_ALWAYS_LISTED, "skipped"))

    def check(self, name: str, find: Callable[[], list[Fault]], file: Path | None = None) -> bool:
        """Record a check. If it cannot read what it needs, that is a fault of `file`."""
        try:
            faults = find()
        except (NewerFormatError, PermissionError):
            raise
        except (EvidenceError, OSError) as error:
            faults = [Fault((file or self.folder.plan_file).name, None, *self._reason(error))]
        self.found.faults += [fault for fault in faults if fault not in self.found.faults]
        self.found.checks[name] = "failed" if faults or self.found.checks.get(name) == "failed" else "passed"
        return not faults

    def _reason(self, error: Exception) -> tuple[str, str]:
        chinese = getattr(error, "chinese", None) or f"无法读取或使用（{type(error).__name__}）。"
        return self.folder.without_path(str(error)), self.folder.without_path(chinese)

    def check_seal(self, keys: set[str] | None, digest: str | None, roots: "list[Certificate] | None") -> None:
        folder, found = self.folder, self.found

        def signature() -> list[Fault]:
            found.seal_sha256 = file_sha256(folder.seal_file)
            seal = read_seal(folder)
            if not (faults := signature_faults(folder, seal)):
                self.seal, found.signer = seal, seal.signer
            return faults

        def pinned(name: str, actual: str | None, allowed: set[str], what: str, chinese: str) -> None:
            problem = (
                f"Its {what} is {actual}, not the one that was given.",
                f"其{chinese}是 {actual}，与你提供的不符。",
            )
            problem = problem if actual else ("There is no valid seal.", "没有有效的封印。")
            self.check(name, lambda: [] if actual in allowed else [Fault(folder.seal_file.name, None, *problem)])

        if folder.sealed:
            self.check("signature", signature, folder.seal_file)
        if keys:
            pinned("signer", found.signer and key_fingerprint(found.signer), keys, "key", "密钥")
        if digest:
            pinned("expect", found.seal_sha256, {digest}, "digest", "摘要")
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
                except EvidenceError as error:
                    faults.append(Fault(token.name, None, *self._reason(error)))
            elif roots and file == folder.seal_file:
                faults.append(
                    Fault(
                        token.name,
                        None,
                        "A root was given, but the seal has no time stamp.",
                        "给出了根证书，但封印没有时间戳。",
                    )
                )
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
                return [
                    Fault(
                        folder.plan_file.name,
                        None,
                        "It is not a plan of the run that the seal names.",
                        "它不是封印所指的那次运行的计划。",
                    )
                ]
            return []

        def summary() -> list[Fault]:
            published, parent = folder.summary, folder.observation("parent", Parent)
            found.status, found.attribution = published.status, published.attribution
            found.language, found.parent_seal_sha256 = published.language, parent.seal_sha256 if parent else None
            if seal and seal.analysis_version != published.analysis_version:
                return [
                    Fault(
                        folder.summary_file.name,
                        None,
                        "Its analysis version is not the seal's.",
                        "其分析版本与封印中的不符。",
                    )
                ]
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
        if logs and not folder.runs():  # a study has no calls of its own
            self.check("log", history)

    def check_runs(self, check: Callable[[RunFolder], Verification]) -> None:
        """A study's finished runs, each like any other."""
        found = self.found
        for name, run in self.folder.runs().items():
            if run.sealed and self.seal:
                inner, place = check(run), f"{self.folder.runs_dir.name}/{name}"
                self.check("runs", [replace(fault, file=f"{place}/{fault.file}") for fault in inner.faults].copy)
                found.calls, found.operations = found.calls + inner.calls, found.operations + inner.operations
                found.changes += [replace(change, name=f"{name}: {change.name}") for change in inner.changes]
                for passed_on in ("log", "code"):
                    if (result := inner.checks.get(passed_on)) and found.checks.get(passed_on) != "failed":
                        found.checks[passed_on] = result
                found.logged_runs += [each for each in inner.logged_runs if each.run_id != inner.run_id]
                self._inner_unchecked += [f"{place}/{file}" for file in inner.not_recomputed]
                if inner.unconfirmed:
                    found.checks["runs"] = "differs" if found.checks["runs"] == "passed" else found.checks["runs"]
                    found.unconfirmed = f"{place}: {inner.unconfirmed}"
                    found.unconfirmed_chinese = f"{place}：{inner.unconfirmed_chinese}"

    def _suite(self) -> "type[Suite] | None":
        with contextlib.suppress(SettingsError):
            suite: type[Suite] = plugins.load("suites", self.folder.plan.provenance.suite)
            return suite
        return None

    def check_report(self) -> None:
        folder, found = self.folder, self.found
        sound = found.checks["plan"] == "passed" and not any(folder.is_evidence(fault.file) for fault in found.faults)
        if not (self.seal and found.status and sound):
            return
        _check_machine()
        try:
            self._recompute(self.seal)
        except EvidenceError as error:
            fault = Fault(folder.summary_file.name, None, *self._reason(error))
            self.check("report", lambda: [fault])
        except SettingsError as error:  # a plug-in or an extra is not installed here
            found.unconfirmed, found.unconfirmed_chinese = self._reason(error)
        except Exception as error:  # evaluators are plug-ins, and a stranger wrote their input
            kind = type(error).__name__
            found.unconfirmed = f"Recomputing it failed with {kind}: {self._reason(error)[0]}"
            found.unconfirmed_chinese = f"重算时出错（{kind}）。"

    def _recompute(self, seal: Seal) -> None:
        from metax_bench.report.files import opening
        from metax_bench.report.sentences import worded
        from metax_bench.verify.recompute import recompute

        folder, found = self.folder, self.found
        again = recompute(folder)
        found.opening.update({say: opening(folder, worded(folder.plan, again.summary, say)) for say in Language})
        found.changes += again.changes
        found.notes, found.wording_compared = again.notes, again.wording_compared
        covered = {*again.covered, GIT_ATTRIBUTES}
        found.not_recomputed = [name for name in seal.files if name not in covered and not folder.is_evidence(name)]
        found.not_recomputed += self._inner_unchecked
        if self.check("report", lambda: again.faults) and again.unconfirmed:
            found.checks["report"], found.differing_files = "differs", again.differing_files
            found.unconfirmed, found.unconfirmed_chinese = again.unconfirmed

    def check_code(self, run_code: bool) -> None:
        """A suite whose verdicts come from running code has `run_again`, which gives a fault for each that now differs."""
        folder = self.folder
        if self.found.faults or not folder.operations_file.exists():
            return
        if run_again := getattr(self._suite(), "run_again", None):
            self.found.checks["code"] = "skipped"
            if run_code:
                self.check("code", lambda: list(run_again(folder)))

    def conclude(self, recompute: bool) -> Verification:
        found = self.found
        place: dict[str, int] = {}
        for fault in found.faults:
            place.setdefault(fault.file, len(place))
        found.faults.sort(key=lambda fault: (place[fault.file], fault.line is None))
        if not found.faults:
            confirmed = found.checks["report"] == "passed" and not found.unconfirmed
            found.verdict = "unsealed" if not found.sealed else "verified" if confirmed else "intact"
            found.ok = confirmed or (found.sealed and not recompute)
        return found
