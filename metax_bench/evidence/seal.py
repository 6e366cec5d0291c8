"""`seal.json`: the signed list of a finished run's files, and the checks of a folder against it."""

from pathlib import Path

import msgspec

from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.chain import End, chain_end
from metax_bench.evidence.encoding import (
    SCHEMA,
    file_sha256,
    pretty_json,
    read_json,
    sha256,
    timestamp,
    too_new,
    write_file,
)
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import GIT_ATTRIBUTES, RunFolder, drop_torn_lines
from metax_bench.evidence.signing import is_signed, public_line, sign, signing_key
from metax_bench.text import quoted


class Seal(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    run_id: str
    sealed: str
    signer: str
    timestamped: bool  # whether seal.json.tsr goes with it
    analysis_version: int
    calls: int
    last_hash: str
    operations: int
    last_operation_hash: str
    files: dict[str, str]

    @property
    def ends(self) -> tuple[End, End]:
        return (self.calls, self.last_hash), (self.operations, self.last_operation_hash)


def _sealable(folder: RunFolder) -> dict[str, Path]:
    own = folder.seal_file, folder.signature_file, folder.seal_token_file
    return {name: path for name, path in folder.files().items() if path not in own}


def seal(folder: RunFolder, authority: str | None = None) -> str:
    """Seal and sign a reported run, and return the seal's digest for publishing. `authority` stamps its time."""
    folder.check_open()
    folder.check_regular()
    if folder.notes_dir.exists():
        raise EvidenceError(
            f"{folder} has calls that are not logged yet. To log them: metax-bench report {quoted(folder)}"
        )
    drop_torn_lines(folder)
    key = signing_key()
    calls, last_hash = chain_end(folder.calls_file, folder.plan_file)
    operations, last_operation_hash = chain_end(folder.operations_file, folder.plan_file)
    content = pretty_json(
        Seal(
            run_id=folder.plan.run_id,
            sealed=timestamp(),
            signer=public_line(key),
            timestamped=bool(authority),
            analysis_version=folder.summary.analysis_version,
            calls=calls,
            last_hash=last_hash,
            operations=operations,
            last_operation_hash=last_operation_hash,
            files={name: file_sha256(path) for name, path in _sealable(folder).items()},
        )
    )
    folder.seal_token_file.unlink(missing_ok=True)
    if authority:
        from metax_bench.evidence.timestamps import request_token

        try:
            write_file(folder.seal_token_file, request_token(authority, content))
        except SettingsError as error:
            raise EvidenceError(
                f"{error} The run is reported but not sealed. To seal it: metax-bench report {quoted(folder)} --timestamp URL"
            ) from None
    write_file(folder.signature_file, sign(key, content))
    write_file(folder.seal_file, content)  # last, so that a process that dies on the way leaves the folder open
    return sha256(content)


def read_seal(folder: RunFolder) -> Seal:
    found = read_json(folder.seal_file, Seal)
    if found.schema > SCHEMA:
        raise too_new(folder.seal_file, found.schema)
    return found


def missing(name: str) -> Fault:
    return Fault(name, None, "It is missing.", "该文件缺失。")


def _unlisted(name: str) -> Fault:
    return Fault(name, None, "The seal does not list it.", "封印中没有列出该文件。")


def signature_faults(folder: RunFolder, found: Seal) -> list[Fault]:
    """Whether the key that the seal names has signed it."""
    signature = folder.signature_file
    if not signature.is_file():
        return [missing(signature.name)]
    content = folder.seal_file.read_bytes()
    if is_signed(content, signature.read_bytes(), found.signer):
        return []
    cause, chinese = f"It, or {signature.name}, was changed.", f"它或 {signature.name} 被改动过。"
    if b"\r\n" in content:
        cause = f"Its line ends are CRLF, as git on Windows makes them without the folder's {GIT_ATTRIBUTES}."
        chinese = f"它的行尾是 CRLF；缺少 {GIT_ATTRIBUTES} 时，Windows 上的 git 会这样改写。"
    return [Fault(folder.seal_file.name, None, f"Its signature does not hold. {cause}", f"签名无效。{chinese}")]


def file_faults(folder: RunFolder, found: Seal) -> list[Fault]:
    """Files that were changed, removed or added. A name in the seal is only looked up, and never opened."""
    present, faults, token = _sealable(folder), [], folder.seal_token_file
    if token.exists() != found.timestamped:
        faults.append(missing(token.name) if found.timestamped else _unlisted(token.name))
    for name in sorted(present.keys() | found.files.keys()):
        if name not in found.files:
            faults.append(_unlisted(name))
        elif name not in present:
            if (
                name.rpartition("/")[2] != GIT_ATTRIBUTES
            ):  # uploads and archives often leave out hidden files, and this one says nothing
                faults.append(missing(name))
        elif file_sha256(present[name]) != found.files[name]:
            faults.append(
                Fault(
                    name,
                    None,
                    "It was changed: its digest is not the one in the seal.",
                    "该文件被改动过：其摘要与封印中的不符。",
                )
            )
    return faults
