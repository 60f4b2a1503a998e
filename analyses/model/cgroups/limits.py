"""What a cgroup is allowed, from its own files, of either version.

Sources: admin-guide/cgroup-v2.rst, admin-guide/cgroup-v1/ and scheduler/sched-bwc.rst in Linux's Documentation.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

CPU, MEMORY, IO = "cpu", "memory", "io"  # controllers
_BLKIO = {
    "blkio.throttle.read_bps_device": "rbps",
    "blkio.throttle.write_bps_device": "wbps",
    "blkio.throttle.read_iops_device": "riops",
    "blkio.throttle.write_iops_device": "wiops",
}
SETTING_FILES = frozenset(
    {
        *("cpu.max", "cpu.weight", "cpu.cfs_quota_us", "cpu.cfs_period_us", "cpu.shares"),
        *("memory.max", "memory.high", "memory.limit_in_bytes"),
        *("io.max", *_BLKIO),
    }
)
_PERIODS_US, _QUOTAS_US = range(1000, 1_000_001), range(1000, 1 << 44)  # what tg_set_cfs_bandwidth allows
USUAL_WEIGHT, _USUAL_SHARES = 100, 1024


class IoLimit(NamedTuple):
    device: int  # the kernel's number
    kind: str  # "rbps", "wbps", "riops" or "wiops"
    per_second: int

    def __str__(self) -> str:
        """As in io.max."""
        return f"{self.device >> 20}:{self.device & 0xFFFFF} {self.kind}={self.per_second}"


class Limits(NamedTuple):
    """None stands for no limit."""

    quota_ns: int | None = None  # of CPU time in each period, over all CPUs
    period_ns: int | None = None
    weight: int | None = None  # against its siblings, where 100 is usual
    memory_max: int | None = None  # in bytes
    memory_high: int | None = None
    io: tuple[IoLimit, ...] = ()

    @property
    def quota_cpus(self) -> float | None:
        return self.quota_ns / self.period_ns if self.quota_ns and self.period_ns else None

    def has(self, controller: str) -> bool:
        if controller == MEMORY:
            return self.memory_max is not None or self.memory_high is not None
        return bool(self.quota_ns if controller == CPU else self.io)


def parse_limits(files: Mapping[str, str]) -> Limits:
    def number(*names: str, word: int = 0) -> int | None:
        """No limit shows as max or -1; or in v1's memory as the largest count of pages, which has 19 digits."""
        words = next((files[name] for name in names if name in files), "").split()[word:]
        return int(words[0]) if words and re.fullmatch("[0-9]{1,18}", words[0]) else None

    quota, period = number("cpu.max", "cpu.cfs_quota_us"), number("cpu.max", word=1) or number("cpu.cfs_period_us")
    if (quota or 0) not in _QUOTAS_US or (period or 0) not in _PERIODS_US:
        quota = period = None
    shares = number("cpu.shares")
    rates = [files.get("io.max", ""), *(files.get(name, "").replace(" ", f" {kind}=") for name, kind in _BLKIO.items())]
    return Limits(
        quota_ns=quota and 1000 * quota,
        period_ns=period and 1000 * period,
        weight=max(shares * USUAL_WEIGHT // _USUAL_SHARES, 1) if shares else number("cpu.weight"),
        memory_max=number("memory.max", "memory.limit_in_bytes"),
        memory_high=number("memory.high"),
        io=tuple(
            IoLimit(int(major) << 20 | int(minor), kind, int(rate))
            for major, minor, line in re.findall(r"(?m)^([0-9]{1,9}):([0-9]{1,9})( .*)", "\n".join(rates))
            for kind, rate in re.findall(r" ([rw](?:b|io)ps)=([0-9]{1,19})\b", line)
        ),
    )
