"""A log of calls as a typed table."""

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq
from numpy.typing import NDArray

from metax_bench.config.settings import shown
from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import is_torn, unreadable
from metax_bench.evidence.record import Record

BLOCK_BYTES = 16 << 20
PARSERS = min(pa.cpu_count(), 4)  # threads; more would only wait for the Parquet writer
BURST_GAP_US = 200  # chunks that are closer than this arrived together

_ARROW_TYPES: dict[type, pa.DataType] = {
    msgspec.inspect.StrType: pa.string(),
    msgspec.inspect.LiteralType: pa.string(),
    msgspec.inspect.IntType: pa.int64(),
    msgspec.inspect.FloatType: pa.float64(),
    msgspec.inspect.BoolType: pa.bool_(),
    msgspec.inspect.ListType: pa.list_(pa.int64()),
}


def _line_schema() -> pa.Schema:
    """The fields of a Record. The server's raw objects have no fixed type, and stay in the log."""
    record = msgspec.inspect.type_info(Record)
    assert isinstance(record, msgspec.inspect.StructType)
    kinds = {f.name: type(getattr(f.type, "types", [f.type])[0]) for f in record.fields}
    columns = {name: _ARROW_TYPES[kind] for name, kind in kinds.items() if kind in _ARROW_TYPES}
    return pa.schema({**columns, "timestamp": pa.timestamp("us", "UTC")})


_PARSING = pyarrow.json.ParseOptions(explicit_schema=_line_schema(), unexpected_field_behavior="ignore")
_DEFAULTS = {"attribution": "unknown", "attempt": 1, "phase": "measure", "settled": True}
_ZERO_WAS_NULL = ("ttft_ms", "total_ms", "http_status", "prompt_tokens", "completion_tokens", "total_tokens")
_BULKY = ("chunk_gaps_us", "prev", "response_id", "prompt_sha256", "nonce_sha256", "reply_sha256")
_UNIQUE = ("id", "timestamp", "seq", "item", "prev", "response_id", "trace_id", "nonce_sha256", "reply_sha256")


def _parse(lines: bytes) -> pa.Table:
    if not lines.strip():
        return _PARSING.explicit_schema.empty_table()
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    table = pyarrow.json.read_json(pa.BufferReader(lines), reading, _PARSING)
    for name in ("timestamp", "model", "ok"):
        if table[name].null_count:
            raise pa.ArrowInvalid(f"it has no {name}")
    return table


def _parse_block(lines: bytes, path: Path, first_line: int) -> pa.Table:
    try:
        return _parse(lines)
    except pa.ArrowInvalid as error:
        cause = str(error).removesuffix(" in row 0")
    each = lines.splitlines(keepends=True)
    if len(each) == 1:
        if is_torn(lines):
            return _parse(b"")
        raise EvidenceError(
            f"{shown(path)}, line {first_line} is not a call: {cause}.",
            f"{shown(path)} 第 {first_line} 行不是一次调用。",
        )
    half = len(each) // 2  # halving finds the first bad line
    parts = (each[:half], first_line), (each[half:], first_line + half)
    return pa.concat_tables(_parse_block(b"".join(part), path, line) for part, line in parts)


def _completed(table: pa.Table) -> pa.Table:
    """Fill in what twelve-field lines lack, and add what the chunk times show."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if table["schema"].null_count:
        bare = pc.is_null(table["schema"])
        for name in _ZERO_WAS_NULL:
            columns[name] = pc.if_else(pc.and_(bare, pc.equal(table[name], 0)), None, table[name])
    columns |= {name: pc.fill_null(table[name], value) for name, value in _DEFAULTS.items()}
    gaps = table["chunk_gaps_us"]
    lengths = pc.fill_null(pc.list_value_length(gaps), 0).to_numpy()
    flat, filled = pc.list_flatten(gaps).to_numpy(), lengths > 0
    starts = (np.cumsum(lengths) - lengths)[filled]
    longest, bursts = np.zeros(len(table)), np.ones(len(table), np.int64)
    longest[filled] = np.maximum.reduceat(flat, starts) / 1e3
    bursts[filled] += np.add.reduceat(flat >= BURST_GAP_US, starts, dtype=np.int32)
    columns["max_gap_ms"] = pa.array(longest, mask=~filled)
    columns["bursts"] = pa.array(bursts, mask=pc.is_null(gaps).to_numpy())
    return pa.table(columns)


def blocks(path: Path) -> Iterator[pa.Table]:
    """The log in blocks, at least one, without the torn lines of writers that died. The next few are parsed ahead."""
    line, ahead = 1, deque[Future[pa.Table]]()
    try:
        with path.open("rb") as file, ThreadPoolExecutor(PARSERS) as parsers:
            while (lines := file.read(BLOCK_BYTES) + file.readline()) or line == 1:
                ahead.append(parsers.submit(_parse_block, lines, path, line))
                line += lines.count(b"\n") or 1
                if len(ahead) > PARSERS:
                    yield _completed(ahead.popleft().result())
            while ahead:
                yield _completed(ahead.popleft().result())
    except OSError as error:
        raise unreadable(shown(path), error) from None


def read_log(path: Path | str) -> pa.Table:
    """Every call in a JSONL log, typed."""
    return pa.concat_tables(blocks(Path(path)))


def chunk_gaps(path: Path) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each block of a log: where each call's gaps begin, with the end of the last; and the gaps in microseconds."""
    for block in blocks(path):
        lengths = pc.fill_null(pc.list_value_length(block["chunk_gaps_us"]), 0).to_numpy()
        yield np.append(0, np.cumsum(lengths)), pc.list_flatten(block["chunk_gaps_us"]).to_numpy()


def load_calls(path: Path, parquet: Path | None = None) -> pd.DataFrame:
    """A log of any size, without its digests and chunk times. On the way, all of it can be written as Parquet."""
    loaded, schema = [], _completed(_parse(b"")).schema
    repeating = [name for name in schema.names if name not in _UNIQUE and not name.endswith("_ms")]
    with pq.ParquetWriter(parquet, schema, use_dictionary=repeating) if parquet else contextlib.nullcontext() as copy:
        for block in blocks(path):
            if copy:
                copy.write_table(block)
            loaded.append(block.drop_columns(list(_BULKY)))
    calls: pd.DataFrame = pa.concat_tables(loaded).to_pandas()
    return calls
