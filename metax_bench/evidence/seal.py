"""`seal.json`: the signed list of a finished run's files."""

import msgspec

from metax_bench.evidence.encoding import SCHEMA, file_sha256, pretty_json, sha256, timestamp, write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.log import chain_end
from metax_bench.evidence.signing import public_line, sign, signing_key


class Seal(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    run_id: str
    sealed: str
    signer: str
    analysis_version: int
    calls: int
    last_hash: str
    files: dict[str, str]


def seal(folder: RunFolder) -> str:
    """Seal and sign a reported run, and return the seal's digest for publishing."""
    folder.check_open()
    key = signing_key()
    calls, last_hash = chain_end(folder.calls_file, folder.plan_file)
    paths = (path for path in folder.path.rglob("*") if path.is_file() and path != folder.signature_file)
    content = pretty_json(
        Seal(
            run_id=folder.plan.run_id,
            sealed=timestamp(),
            signer=public_line(key),
            analysis_version=folder.summary.analysis_version,
            calls=calls,
            last_hash=last_hash,
            files=dict(sorted((path.relative_to(folder.path).as_posix(), file_sha256(path)) for path in paths)),
        )
    )
    write_file(folder.signature_file, sign(key, content))
    write_file(folder.seal_file, content)
    return sha256(content)
