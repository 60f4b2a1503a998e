"""Counters of the kernel that the recorder read from time to time."""

MACHINE, NETWORK = "machine", "net:"  # subjects; the second is followed by a namespace
SWAPPED_IN, LISTEN_OVERFLOWS = "vmstat pswpin", "netstat ListenOverflows"


def group_subject(hierarchy: int, inode: int) -> str:
    return f"cgroup:{hierarchy}:{inode}"
