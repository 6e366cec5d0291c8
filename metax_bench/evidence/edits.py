"""Whether a sealed folder is still as it was sealed. This is the quick part of `verify`: nothing is recomputed."""

from metax_bench.errors import EvidenceError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import file_faults, read_seal, signature_faults


def edited_files(folder: RunFolder) -> list[str]:
    """The files that were changed, removed or added since. An open folder has none."""
    if not folder.sealed:
        return []
    try:
        seal = read_seal(folder)
    except EvidenceError:
        return [folder.seal_file.name]
    return [fault.file for fault in signature_faults(folder, seal) or file_faults(folder, seal)]
