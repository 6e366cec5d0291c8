"""Whether `calls.parquet` is the table of `calls.jsonl`."""

from bisect import bisect_left
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from metax_bench.analysis.tables import blocks
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.record import Record
from metax_bench.evidence.seal import missing

REQUIRED = Record.__struct_fields__[:12]  # any other column may have come with a later release


def parquet_fault(log: Path, parquet: Path) -> Fault | None:
    """The first row at which it is not."""
    name = parquet.name
    try:
        with pq.ParquetFile(parquet) as file:
            batches, row, schema = file.iter_batches(), 0, file.schema_arrow
            ahead = schema.empty_table()
            for table in blocks(log):
                known = {*REQUIRED} <= {*schema.names} <= {*table.column_names}
                if not (known and (block := table.select(schema.names)).schema.equals(schema)):
                    return Fault(name, None, f"Its columns are not those of {log.name}.", f"其各列与 {log.name} 不符。")
                while len(ahead) < len(block) and (batch := next(batches, None)) is not None:
                    ahead = pa.concat_tables([ahead, pa.Table.from_batches([batch])])
                if not ahead[: len(block)].equals(block):
                    wrong = row + 1 + bisect_left(range(len(block)), True, key=partial(_differ, ahead, block))
                    return Fault(
                        name, wrong, f"This row is not that line of {log.name}.", f"该行与 {log.name} 中的对应行不符。"
                    )
                ahead, row = ahead[len(block) :], row + len(block)
            if len(ahead) or next(batches, None) is not None:
                return Fault(name, row + 1, f"It has more rows than {log.name} has lines.", f"其行数多于 {log.name}。")
    except (OSError, pa.ArrowException):
        return (
            Fault(name, None, "It is not a Parquet file.", "它不是 Parquet 文件。")
            if parquet.exists()
            else missing(name)
        )
    return None


def _differ(one: pa.Table, other: pa.Table, last_row: int) -> bool:
    return not one[: last_row + 1].equals(other[: last_row + 1])
