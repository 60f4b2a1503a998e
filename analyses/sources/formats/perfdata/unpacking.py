"""`perf record -z`: the compressed records of one file are one zstd stream, of records that may straddle them."""

from pathlib import Path

from analyses.sources.formats.bounded import zstd_decompressor
from analyses.sources.formats.compressed import Chunks
from analyses.sources.formats.perfdata.abi import PerfRecord
from analyses.sources.formats.perfdata.header import records
from analyses.sources.formats.tracepoints.cursor import Cursor

_CHUNK_BYTES = 1 << 20


def inner_records(path: Path, begin: int, end: int, is_big_endian: bool) -> Chunks:
    """perf never ends the stream. Other recorders end it in each record."""
    decompressor = zstd_decompressor()
    with path.open("rb") as file:
        cursor = Cursor(file, path, is_big_endian)
        cursor.seek(begin)
        for kind, size in records(cursor, end):
            if kind == PerfRecord.COMPRESSED:
                packed = cursor.take(size)
            elif kind == PerfRecord.COMPRESSED2 and size >= 8:  # it has a length, and padding
                packed = cursor.take(min(cursor.number(8), size - 8))
            else:
                continue
            while packed or not decompressor.needs_input:
                yield decompressor.decompress(packed, _CHUNK_BYTES), cursor.position
                packed = b""
                if decompressor.eof:
                    packed, decompressor = decompressor.unused_data, zstd_decompressor()
