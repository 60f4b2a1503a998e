"""The tables as Parquet. Every row names its host and trace, so that files from a fleet can be queried as one."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analyses.base.times import Range
from analyses.export.tables import CAUSE_KEYS, Batch, batches
from analyses.trace import Trace

_ROW_GROUP = 128 * 1024
_STACK = pa.list_(pa.string())
_CAUSE = pa.struct({key: {"duration_ns": pa.int64(), "stack": _STACK}.get(key, pa.string()) for key in CAUSE_KEYS})
_NESTED = {"stack": _STACK, "causes": pa.list_(_CAUSE)}


def _arrow(trace: Trace, batch: Batch) -> Any:
    count = len(batch["begin_ns"])
    start = trace.facts.start_clock_ns + trace.facts.epoch_offset_ns
    columns = {
        "host": pa.repeat(pa.scalar(trace.recording.hostname, pa.string()), count),
        "trace_start": pa.repeat(pa.scalar(start if abs(start) < 1 << 63 else None, pa.timestamp("ns", "UTC")), count),
    }
    for name, column in batch.items():
        kind = _NESTED.get(name, pa.string()) if column.dtype == object else None
        columns[name] = pa.array(column.data, kind, mask=np.ma.getmaskarray(column))
    return pa.table(columns)


def write_parquet(trace: Trace, name: str, within: Range, file: BinaryIO) -> int:
    """Returns the number of rows."""
    tables = (_arrow(trace, batch) for batch in batches(trace, name, within))
    held = next(tables)
    count = len(held)
    with pq.ParquetWriter(file, held.schema, compression="zstd") as writer:
        for table in tables:
            if len(held) >= _ROW_GROUP:
                writer.write_table(held)
                held = table
            else:
                held = pa.concat_tables([held, table])
            count += len(table)
        writer.write_table(held)
    return int(count)
