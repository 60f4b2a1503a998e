"""Reads a metadata file in any of its forms: TSDL or CTF 2, plain or in packets."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from analyses.base.errors import LimitError, MetadataError, UnsupportedError
from analyses.base.limits import Limit
from analyses.sources.formats.ctf.metadata.ctf2 import SEPARATOR, parse_ctf2
from analyses.sources.formats.ctf.metadata.schema import Schema
from analyses.sources.formats.ctf.metadata.tsdl import parse_tsdl

_BYTE_ORDERS = {b"\x57\x1d\xd1\x75": "<", b"\x75\xd1\x1d\x57": ">"}  # the packet magic number


def read_schema(path: Path) -> Schema:
    with blaming(path), path.open("rb") as file:
        return parse_metadata(file.read(min(os.fstat(file.fileno()).st_size, Limit.METADATA_BYTES) + 1))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the metadata file's name in the errors that it causes."""
    try:
        yield
    except MetadataError as error:
        raise MetadataError(f"{path}: {error}; copy the file again from where it was recorded") from None
    except LimitError as error:
        raise LimitError(f"{path}: {error}, which is lttui's limit") from None
    except RecursionError:
        raise LimitError(f"{path}: types nest more than {Limit.TYPE_NESTING} deep, which is lttui's limit") from None
    except UnsupportedError as error:
        raise UnsupportedError(f"{path} declares {error}") from None


@lru_cache(maxsize=1)  # the chunks of a session mostly have the same, and listing events reads it again
def parse_metadata(raw: bytes) -> Schema:
    if len(raw) > Limit.METADATA_BYTES:
        raise LimitError(f"the file is larger than {Limit.METADATA_BYTES >> 20} MiB")
    if raw[:4] in _BYTE_ORDERS:
        raw = b"".join(_packet_contents(raw))
    text = raw.decode("utf-8-sig", errors="replace").rstrip("\0")
    if not text.strip():
        raise MetadataError("the file is empty")
    schema = parse_ctf2(text) if text.lstrip(" \t\r\n").startswith(SEPARATOR) else parse_tsdl(text)
    if not schema.streams:
        raise MetadataError("it ends before it declares a stream")
    if not all(0 <= number < 1 << 63 for number in schema.streams):
        raise MetadataError("a stream's id is out of range")
    return schema


def _packet_contents(raw: bytes) -> Iterator[bytes]:
    header = struct.Struct(_BYTE_ORDERS[raw[:4]] + "4s20xII3xBx")
    offset = 0
    while offset < len(raw):
        if offset + header.size > len(raw):
            raise MetadataError(f"the packet at byte {offset} is cut short")
        magic, content_bits, packet_bits, major = header.unpack_from(raw, offset)
        header_bytes = 44 if major == 2 else header.size
        if magic != raw[:4] or not 8 * header_bytes <= content_bits <= packet_bits:
            raise MetadataError(f"the packet at byte {offset} has a broken header")
        if offset + content_bits // 8 > len(raw):
            raise MetadataError(f"the packet at byte {offset} is cut short")
        yield raw[offset + header_bytes : offset + content_bits // 8]
        offset += packet_bits // 8
