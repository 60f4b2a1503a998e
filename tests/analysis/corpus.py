"""The recordings that have an expected.json, whose figures come from Babeltrace and from the victims' own clocks."""

import json

from tests.support.needs import trace_path

WITH_INCIDENTS = [
    *("tour", "ctf2-tour", "rt-hog", "slow-irq", "slow-softirq", "slow-hrtimer", "wall-clock", "irq-on-busy"),
    *("irqs-off", "slow-backend", "slow-disk", "inversion", "cgroup-throttle", "all-events", "contexts"),
    *("two-channels", "split-files", "rotated", "snapshot", "perf-ctf", "rt-kernel-hog", "rt-kernel-softirq"),
    *("ctf2-all-events", "ctf2-contexts"),
]
ALL = [
    *WITH_INCIDENTS,
    *("quiet", "switch-only", "lost-events", "odd-names", "ref-16-cores-rt", "viz-simple", "viz-kernel-and-ust"),
    *("viz-apt", "viz-wget", "tc-many-threads", "tc-arm32", "tc-mips-big-endian", "tc-scp-src", "tc-perf-arm"),
    *("bt-rotation", "bt-rotation-ctf2"),
]
STALLS = [
    *("crowd", "fsync-behind", "major-fault", "memory-limit", "mmap-lock", "mutex-compute", "mutex-disk", "pipe-full"),
    *("quota-busy", "redis-keys", "redis-stopped", "retransmit", "slow-syscall", "work-item"),
]
CASES_OF_STALLS = [
    *("cpu-hotplug", "fault-behind-munmap", "frozen-cgroup", "io-uring-slow-disk", "isolated-cpu", "loopback-rpc"),
    *("perf-debian-419", "ptrace-stop", "rt-throttle-busy", "smi-all-cpus", "starved-ksoftirqd", "syscall-selection"),
    *("thp-compaction", "threaded-irq-disk", "vcpu-steal", "wake-from-page-fault", "waking-before-switch-out"),
    "woken-while-throttled",
]


def expected(name):
    return json.loads((trace_path(name) / "expected.json").read_text())
