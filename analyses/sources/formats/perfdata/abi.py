"""perf's numbers. Sources: include/uapi/linux/perf_event.h and tools/lib/perf/include/perf/event.h in Linux."""

from enum import IntEnum

from analyses.native.struct import Struct

MAGIC = b"PERFILE2"  # reversed in a big-endian file
OWN_VERSION = "lttui "  # how the version starts in a file from `lttui record`


class PerfRecord(IntEnum):
    HEADER_BYTES = 8
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    SWITCH = 14
    SWITCH_CPU_WIDE = 15
    NAMESPACES = 16
    KSYMBOL = 17
    CGROUP = 19
    ATTR = 64  # the first of those that perf writes itself
    EVENT_TYPE = 65  # long out of use, and perf passes over it; `lttui record` keeps its notes in these
    TRACING_DATA = 66
    BUILD_ID = 67
    FINISHED_ROUND = 68
    ID_INDEX = 69
    AUXTRACE = 71
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83
    PAST_LAST = 128  # with room for later ones
    SIMPLEPERF = 32768  # Android's recorder counts its own from here


class Feature(IntEnum):
    TRACING_DATA = 1
    BUILD_ID = 2
    HOSTNAME = 3
    OSRELEASE = 4
    VERSION = 5
    ARCH = 6
    NRCPUS = 7
    EVENT_DESC = 12
    DIR_FORMAT = 24
    COMPRESSED = 27
    CLOCK_DATA = 29


class Notes(IntEnum):
    """The recorder's own features, far above those that perf reads."""

    NAMES = 248
    FLIGHT = 249
    BASELINES = 250
    DISKS = 253
    FIRST_DESCRIPTORS = 254
    LAST_DESCRIPTORS = 255


class Note(IntEnum):
    """The `misc` of a note that the recorder puts among the events. Each has a time, then these numbers; and texts.

    A group is given as two numbers: its hierarchy's, and its inode.
    """

    HIERARCHY = 1  # its number; its controllers
    GROUP = 2  # the group; its path
    LABEL = 3  # the group; the names of its container, pod and namespace
    SETTINGS = 4  # the group, and a time when they were not yet in force; each file's name and content
    MEMBERS = 5  # the group, and some of its threads
    INNER_PID = 6  # a process, and its number in its own PID namespace
    READING = 7  # the values; the subject, and the counters' names


class Misc(IntEnum):
    """In a record's header. What the high bits mean depends on its type."""

    AT = 4
    MODE_MASK = 7
    KERNEL = 1
    USER = 2
    IS_EXEC = 1 << 13  # a COMM; a FORK with it stands for a process that was there before
    IS_OUT = 1 << 13  # a SWITCH
    IS_PREEMPTED = 1 << 14  # the same, from Linux 4.17
    HAS_BUILD_ID = 1 << 14  # an MMAP2
    IS_FILTERED = 1 << 15  # LOST_SAMPLES that a BPF filter turned away
    HAS_ID_SIZE = 1 << 15  # a BUILD_ID


class Sampled(IntEnum):
    """The bits of `sample_type`."""

    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    IDENTIFIER = 1 << 16
    AUX = 1 << 20
    CGROUP = 1 << 21  # from Linux 5.7
    DATA_PAGE_SIZE = 1 << 22
    CODE_PAGE_SIZE = 1 << 23


class SampleLayout(Struct):
    """Where one event's samples keep their parts, in bytes from the record's start; 0 if they lack one."""

    tid_at: int
    time_at: int
    cpu_at: int
    ip_at: int
    period_at: int
    period: int  # of every sample, if they do not tell
    fixed_end: int  # what follows has a length of its own
    group_bytes: int  # of a group's counters: the part before its members, and each member
    member_bytes: int
    has_callchain: int
    has_payload: int  # it is a tracepoint, with its fields
    has_copy: int  # next come its thread's user registers and stack
    group_from_end: int  # the id of its thread's cgroup
    cpu_from_end: int  # in its records other than samples
    time_from_end: int  # the same, and only if it has records of switches; the tid comes just before
