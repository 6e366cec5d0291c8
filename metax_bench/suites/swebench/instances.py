"""The instances: SWE-bench Verified, or a user's file in the form that version 5 of the harness reads."""

import dataclasses
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from metax_bench.config import settings
from metax_bench.config.datasets import Download, read_file, text_of
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256

HUB = "https://huggingface.co"
VERIFIED = Download(
    "swe-bench-verified.parquet",
    f"{HUB}/datasets/SWE-bench/SWE-bench_Verified/resolve/"
    "78f471bf655a3137b2e8a75af1501690ec009ec3/data/test-00000-of-00001.parquet",
    "030cfd7f2a704c4c0226e7f104c725a3b41230b1d3517f9c915ad7ea5be3fa25",
)
VERIFIED_INSTANCES = 500
_SINCE_VERSION_5 = ("image", "eval_script", "log_parser", "eval_type")
_SPACE = re.compile(r"\s*")


class Instance(msgspec.Struct, kw_only=True):
    instance_id: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z", max_length=150)]  # in file names
    repo: str
    version: str = ""
    image: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]\S*\Z")]
    eval_script: str
    log_parser: str
    eval_type: Literal["pass_and_fail", "fail_only"]
    FAIL_TO_PASS: list[str]
    PASS_TO_PASS: list[str]
    problem_statement: str = ""
    patch: str = ""  # the reference
    image_assets: str | dict[str, Any] | None = None


def json_values(name: object, text: str) -> Iterator[Any]:
    """The values of JSON or JSONL, however they are spread over lines, with a list taken apart."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise SettingsError(f"{name} gives {key!r} twice, with different values. Keep one.")
        return found

    decoder, at = json.JSONDecoder(object_pairs_hook=without_repeats), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{name} is not JSON or JSONL: {error}.") from None
        yield from value if isinstance(value, list) else [value]


def _parquet_rows(path: Path, content: bytes) -> list[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        return list(pyarrow.parquet.read_table(io.BytesIO(content)).to_pylist())
    except (pyarrow.ArrowException, OSError):
        raise SettingsError(f"{path} is a damaged Parquet file. Fetch it again.") from None


def _instance(where: str, row: object) -> Instance:
    if not isinstance(row, dict):
        raise SettingsError(f"{where} is not a JSON object.")
    row = {name: value for name, value in row.items() if value is not None}
    if lacking := [name for name in _SINCE_VERSION_5 if name not in row]:
        raise SettingsError(
            f"{where} has no {', '.join(lacking)}. Older exports, such as princeton-nlp's, lack them. "
            "Take the data from the SWE-bench organisation, or leave out --data for SWE-bench Verified."
        )
    try:
        lists = {
            name: json.loads(row[name]) for name in ("FAIL_TO_PASS", "PASS_TO_PASS") if isinstance(row.get(name), str)
        }
        instance = msgspec.convert(row | lists | {"version": str(row.get("version", ""))}, Instance)
        msgspec.json.encode(instance)  # refuses half a character
    except (ValueError, TypeError) as error:
        raise SettingsError(f"{where} is not a SWE-bench instance: {error}.") from None
    return instance


def data_sha256(instances: dict[str, Instance]) -> str:
    """The same whichever form of file they came in."""
    return json_sha256(msgspec.to_builtins(instances))


def read_instances(given: Path | None) -> tuple[dict[str, Instance], bool]:
    """The instances by id, and whether they are SWE-bench Verified as published."""
    mirrored = VERIFIED.url.replace(HUB, (settings.variable("HF_ENDPOINT") or HUB).rstrip("/"))
    path = given or dataclasses.replace(VERIFIED, url=mirrored).path()
    content = read_file(path, r"test(?:-00000-of-00001)?\.(?:parquet|jsonl?)", "test.parquet or test.jsonl")
    parquet, published = content.startswith(b"PAR1"), sha256(content) == VERIFIED.sha256
    instances: dict[str, Instance] = {}
    rows = _parquet_rows(path, content) if parquet else json_values(path, text_of(content, str(path)))
    for number, row in enumerate(rows, 1):
        instance = _instance(where := f"{path}, row {number}", row)
        if not (instance.FAIL_TO_PASS or published):
            raise SettingsError(f"{where} has no test in FAIL_TO_PASS, so a patch that fixes nothing would resolve it.")
        if instances.setdefault(instance.instance_id, instance) != instance:
            raise SettingsError(f"{where} is another instance called {instance.instance_id}. Rename one.")
    if not instances:
        raise SettingsError(f"{path} has no instances.")
    return dict(sorted(instances.items())), published
