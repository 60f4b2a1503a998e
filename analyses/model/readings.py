"""Counters of the kernel that the recorder read from time to time."""


def group_subject(hierarchy: int, inode: int) -> str:
    return f"cgroup:{hierarchy}:{inode}"
