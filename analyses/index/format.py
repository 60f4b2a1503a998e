"""The layout of the index. Change `analyses.index.version` with it.

All tables share a file of blocks. A block holds up to ROWS spans of one track, column by column: each column is
a width in bits (1 byte), the size of a base (1 byte), that base, and its values less the base, packed at that
width. `begin` is stored as the gap after the previous span and `end` as a length, so spans that tile time
cost nothing for `begin`. A directory lists the blocks, each with a summary that saves reading it. Directories
and lists are packed in the same way, ROWS at a time.
"""

from enum import IntEnum
from functools import cache

from analyses.kernel.state import Paging
from analyses.native.struct import Struct

SUMMED_TABLE = "thread"
SUMS = "thread.sums"  # the array that has a ThreadSums for each entry in that table's directory


class Block(IntEnum):
    ROWS = Paging.ROWS
    STATES = 9
    COLUMN_HEADER_BYTES = 10  # at most
    WORD_BITS = 56  # what one load gives, from any bit of a byte; wider values take 64
    SLACK_BYTES = 8  # packed values are loaded as whole words


class PackedColumn(Struct):
    """One column of a block, where it lies in memory."""

    address: int
    bits: int
    mask: int
    base: int


class Span(Struct):
    """The columns that every table starts with."""

    track: int
    begin: int
    end: int
    state: int
    owner: int


class Summary(Struct):
    """Some spans, or parts of them. It is followed by Block.STATES words: the time in each state."""

    longest: int
    owner: int  # the only `owner` that can have held more than half of the time
    lead: int  # a lower bound on how much longer it held it than all others together


class Entry(Struct):
    """A block in the directory. It is followed by a Summary."""

    track: int
    begin: int
    end: int
    first_begin: int  # `begin` is the earliest, which is another where spans overlap
    offset: int
    size: int
    count: int
    checksum: int


class ThreadSums(Struct):
    """What the table of threads needs of one block, beside its Summary."""

    stolen: int
    switches: int
    wakeups: int
    wakeup_total: int
    wakeup_max: int
    last_prio: int


SUMMARY_WIDTH = Summary.width + Block.STATES
ENTRY_WIDTH = Entry.width + SUMMARY_WIDTH


@cache
def largest_block_words(width: int) -> int:
    """Room for a block of a table with this many columns, and its slack."""
    return (width * (Block.COLUMN_HEADER_BYTES + 8 * Block.ROWS) + Block.SLACK_BYTES + 7) // 8
