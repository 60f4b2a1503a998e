"""Writes a recording in which each wait has a stack of its own: `python -m tests.benchmarks.stacks FOLDER [STACKS]`.

The program has 5,000 functions, and each calls four others. A stack is a walk through 12 to 28 of them, and then into
the kernel. The program's file lies beside the recording, so every frame has a name.
"""

import struct
import sys
from pathlib import Path

import numpy as np

from analyses.record.perf_file import padded, record
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord
from tests.benchmarks.recording import BEFORE, payload_of, recording, sample, thread_name
from tests.support.elf_writer import BASE, TEXT, elf, loaded_bytes
from tests.support.tracepoints import START, US

CPUS, THREADS, PROCESS = 4, 200, 1000
FUNCTIONS, CALLS, FUNCTION_BYTES = 5000, 4, 0x100
DEPTHS = range(12, 29)
_PATH, _BUILD_ID = "opt/shop", "5a" * 20
_KERNEL_TEXT = 0xFFFF_FFFF_8100_0000
_KERNEL_MARKER, _USER_MARKER = 2**64 - 128, 2**64 - 512
_SLEEPS = [
    ["futex_wait_queue", "futex_wait", "do_futex", "__x64_sys_futex"],
    ["schedule_hrtimeout_range", "ep_poll", "do_epoll_wait", "__x64_sys_epoll_wait"],
    ["schedule_timeout", "sk_wait_data", "tcp_recvmsg", "inet_recvmsg", "__x64_sys_recvfrom"],
]
_KERNEL_STACKS = [
    ["perf_trace_sched_switch", "__schedule", "schedule", *sleep, "do_syscall_64", "entry_SYSCALL_64"]
    for sleep in _SLEEPS
]
_KERNEL_NAMES = [*sorted({name for stack in _KERNEL_STACKS for name in stack}), "_etext"]
_KERNEL_STARTS = {name: _KERNEL_TEXT + number * FUNCTION_BYTES for number, name in enumerate(_KERNEL_NAMES)}


def write_program(folder):
    """Returns the record of its mapping."""
    functions = [(f"shop_step_{n}", TEXT + n * FUNCTION_BYTES, FUNCTION_BYTES) for n in range(FUNCTIONS)]
    content = elf({".text": bytes(FUNCTIONS * FUNCTION_BYTES)}, functions, _BUILD_ID)
    (path := Path(folder, "symfs", _PATH)).parent.mkdir(parents=True)
    path.write_bytes(content)
    place = PROCESS, PROCESS, BASE, loaded_bytes(content), 0
    body = struct.pack("=iiQQQB3x20sII", *place, 20, bytes.fromhex(_BUILD_ID), 5, 2) + padded(f"/{_PATH}".encode())
    return record(PerfRecord.MMAP2, body + BEFORE, Misc.USER | Misc.HAS_BUILD_ID)


def chains(random, count):
    """As perf has them: a count, and then the addresses, innermost first."""
    callees = random.integers(FUNCTIONS, size=(FUNCTIONS, CALLS))
    walks, functions = np.empty((count, DEPTHS[-1]), np.uint64), np.zeros(count, np.int64)
    for depth in range(DEPTHS[-1]):
        calls = random.integers(CALLS, size=count)
        walks[:, depth] = TEXT + functions * FUNCTION_BYTES + 16 * (calls + 1)
        functions = callees[functions, calls]
    kernels = [
        [_KERNEL_MARKER, *(_KERNEL_STARTS[name] + 9 for name in stack), _USER_MARKER] for stack in _KERNEL_STACKS
    ]
    for walk, depth, sleep in zip(walks, random.choice(DEPTHS, count), random.choice(len(kernels), count), strict=True):
        kernel = kernels[sleep]
        yield struct.pack(f"={len(kernel) + 1}Q", len(kernel) + depth, *kernel) + walk[:depth][::-1].tobytes()


def payloads(tid, cpu):
    """Of its wake-up, and of the switches to it and from it."""

    def switch(old, new):
        names = {"prev_comm": "shop" if old else "swapper", "next_comm": "shop" if new else "swapper"}
        fields = {"common_pid": old, "prev_pid": old, "next_pid": new, "prev_state": int(old > 0)}
        return payload_of("sched_switch", {**names, **fields, "prev_prio": 120, "next_prio": 120})

    woken = payload_of("sched_wakeup", {"comm": "shop", "pid": tid, "prio": 120, "target_cpu": cpu})
    return woken, switch(0, tid), switch(tid, 0)


def generate(folder, count=200_000):
    """The threads take turns, so a wait lasts until its thread's next."""
    random, tids = np.random.default_rng(0), range(PROCESS, PROCESS + THREADS)
    kallsyms = "".join(f"{start:016x} T {name}\n" for name, start in _KERNEL_STARTS.items()).encode()
    turns = [(tid, tid % CPUS, *payloads(tid, tid % CPUS)) for tid in tids]
    times = (START + random.integers(10 * US, 50 * US, count).cumsum()).tolist()
    no_chain, buffers = bytes(8), [[] for _ in range(CPUS)]
    with recording(folder, ["sched_switch", "sched_wakeup"], CPUS, ["sched_switch"], kallsyms) as file:
        file.add(write_program(folder) + b"".join(thread_name(PROCESS, tid, "shop") for tid in tids))
        for number, (time, chain) in enumerate(zip(times, chains(random, count), strict=True)):
            tid, cpu, woken, coming, leaving = turns[number % THREADS]
            buffers[cpu].append(sample("sched_wakeup", time, cpu, 0, 0, woken))
            buffers[cpu].append(sample("sched_switch", time + 2 * US, cpu, 0, 0, no_chain + coming))
            buffers[cpu].append(sample("sched_switch", time + 9 * US, cpu, PROCESS, tid, chain + leaving))
        file.add(b"".join(one for buffer in buffers for one in buffer))


if __name__ == "__main__":
    generate(sys.argv[1], *map(int, sys.argv[2:]))
