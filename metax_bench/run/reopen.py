"""Taking up earlier evidence, to analyse it again."""

from collections.abc import Sequence
from pathlib import Path

from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import file_faults, read_seal, signature_faults
from metax_bench.run.bare_logs import folder_from_logs
from metax_bench.verify.history import log_files


def is_run(path: Path) -> bool:
    return RunFolder(path).plan_file.is_file()


def _check_untouched(folder: RunFolder) -> None:
    """Or changed evidence would come out under a fresh seal, which names the old one as its parent."""
    folder.check_regular()
    seal = read_seal(folder)
    changed = [fault for fault in file_faults(folder, seal) if folder.is_evidence(fault.file)]
    if faults := signature_faults(folder, seal) + changed:
        raise EvidenceError(f"{folder} is not as it was sealed. {faults[0]} Get an untouched copy.")


def reopen(evidence: Path | str | Sequence[Path | str], out: Path | str | None = None) -> RunFolder:
    """A new, open folder that holds an earlier run's evidence, or the calls of one or more bare logs."""
    paths = [Path(evidence)] if isinstance(evidence, Path | str) else [Path(path) for path in evidence]
    if not any(map(is_run, paths)):
        return folder_from_logs([file for path in paths for file in log_files(path)], out)
    if len(paths) > 1:
        raise SettingsError("Name one run's folder, or any number of logs. To compare runs: metax-bench compare.")
    folder = RunFolder(paths[0])
    if folder.sealed:
        _check_untouched(folder)
    return folder.copy_evidence(out)
