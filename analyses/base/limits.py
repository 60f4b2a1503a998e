"""Limits on what a trace may ask of us, each well above real use. docs/traces.md lists them."""

from enum import IntEnum


class Limit(IntEnum):
    METADATA_BYTES = 32 << 20  # LTTng with every event enabled writes under 1 MB
    TYPE_NESTING = 32
    FIELDS_PER_EVENT = 20_000  # aliases let a few lines of metadata expand exponentially
    EVENT_ID = 1 << 20
    SEQUENCE_LENGTH = 1 << 24
    STEPS_PER_EVENT = 200_000  # each range of a variant's selector is one
    STEPS = 1_000_000  # in the decoder's program for one channel; LTTng's events take about five each
    SHOWN_VALUES = 1 << 20  # of one event, in the event list
    EVENT_BYTES = 64 << 20  # also a line of text, a Perfetto packet, and a compressed chunk once unpacked
    EVENT_NAMES = 1 << 16  # the kernel's own ids are 16 bits wide
    INSTANCES = 256  # of ftrace, in one trace.dat
    OVERLAPPING_BYTES = 512 << 20  # of a file's pieces that hold events of the same moment
    CPUS = 8192  # the kernel's own largest NR_CPUS
    STREAM_FILES = 100_000
    OTHER_FILES = 10_000  # outside any trace's folder, looked at in case one is a trace
    FOLDERS = 20_000  # searched for a trace
    ARCHIVE_BYTES = 32 << 30
    ARCHIVE_RATIO = 10_000  # of its unpacked size to its own; gzip reaches 1,000 on zeros, and xz 7,000
    ARCHIVE_BYTES_AT_ANY_RATIO = 64 << 20
    UNPACKED_RATIO = 250  # the same for a file of tracepoints, so far as it is read; real ones stay under 50
    PERFETTO_BYTES_AT_ANY_RATIO = 1 << 20  # it compresses half as much at a time
    BARE_PACKETS = 100_000  # of Perfetto's, too short for the stamp that its service gives each
    ARCHIVE_MEMBERS = 250_000
    ARCHIVE_NAME_BYTES = 32 << 20  # of all members together
    ARCHIVE_DEPTH = 100
    LINK_STEPS = 40  # as in Linux
    MEMBER_HEADER_BYTES = 64 << 10  # in a tar: its long name, its attributes, and its map of holes
    ZIP_DIRECTORY_BYTES = 32 << 20
    DECOMPRESSOR_BYTES = 160 << 20  # `xz -9` needs 65 MiB
    NAME_BYTES = 256  # longer thread, IRQ and device names are cut
    INTERRUPT_DEPTH = 16
    STACK_DEPTH = 512  # perf records 127 frames, unless it is told otherwise
    STACK_FRAMES = 1 << 24  # of all different stacks together
    GIVEN_FRAMES = 1 << 20  # different ones, that come with their names
    SYMBOL_BYTES = 4096  # longer names of functions and paths of binaries are cut
    APPLICATION_EVENTS = 4_000_000  # that are paired into spans
    REPORTED_EVENTS = 4_000_000  # of a latency tracer's own
    SEARCHED_TEXT_BYTES = 256 << 20  # for the first event, as of a dump at the end of a console's log
    GROUP_NOTES = 1 << 20  # cgroups, changes of their limits, and counters that are read
    GROUP_ROWS = 1 << 24  # readings of those, and times that a thread is seen in a group
    GROUP_DEPTH = 32  # a deeper group counts as its ancestor
    MAPPINGS = 1 << 22
    JIT_RECORDS = 1 << 22  # in a jitdump or a JIT's map
    FETCHED_BYTES = 2 << 30  # of one file from a debuginfod server
    FETCH_SECONDS = 120  # for one such file
    FETCH_SILENCE_SECONDS = 30  # a server may have to unpack a package first
    SYMBOL_FILE_BYTES = 256 << 20  # a kallsyms, a JIT's map, or a binary's table of symbols
