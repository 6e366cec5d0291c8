"""Taking up earlier evidence, to analyse it again."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import file_faults, read_seal, signature_faults
from metax_bench.evidence.summary import STATISTICS
from metax_bench.run.bare_logs import folder_from_logs
from metax_bench.verify.history import log_files


def is_run(path: Path) -> bool:
    return RunFolder(path).plan_file.is_file()


def _additions(folder: RunFolder) -> list[str]:
    """The names of what the author added: files, chosen statistics, and figures that are not the suite's own."""
    figures = folder.figure_names()
    if figures and folder.plan_file.exists() and folder.summary_file.exists():
        from metax_bench.report.layout import layout_for

        with contextlib.suppress(EvidenceError):  # then none can be told from the author's
            standard = layout_for(folder.plan, folder.summary).captions()
            figures = [name for name in figures if name not in standard]
    wanted = {*folder.extra_names(), *(f"{folder.figures_dir.name}/{name}.png" for name in figures), STATISTICS}
    return [name for name in folder.files() if name in wanted]


def copy_additions(folder: RunFolder, to: RunFolder) -> None:
    files = folder.files()
    for name in _additions(folder):
        write_file(to.path / name, files[name].read_bytes())


def check_untouched(folder: RunFolder) -> None:
    """Or what was changed would come out under a fresh seal, which names the old one as its parent."""
    folder.check_regular()
    if folder.sealed:
        seal, kept = read_seal(folder), _additions(folder)
        changed = [fault for fault in file_faults(folder, seal) if folder.is_evidence(fault.file) or fault.file in kept]
        if faults := signature_faults(folder, seal) + changed:
            raise EvidenceError(f"{folder} is not as it was sealed. {faults[0]} Get an untouched copy.")


def reopen(evidence: Path | str | Sequence[Path | str], out: Path | str | None = None) -> RunFolder:
    """A new, open folder that holds an earlier run's evidence and its author's additions, or the calls of one or more bare logs."""
    paths = [Path(evidence)] if isinstance(evidence, Path | str) else [Path(path) for path in evidence]
    if not any(map(is_run, paths)):
        return folder_from_logs([file for path in paths for file in log_files(path)], out)
    if len(paths) > 1:
        raise SettingsError("Name one run's folder, or any number of logs. To compare runs: metax-bench compare.")
    check_untouched(folder := RunFolder(paths[0]))
    copy_additions(folder, copy := folder.copy_evidence(out))
    copy.extra_dir.mkdir(exist_ok=True)
    return copy
