"""Writes a kernel trace with a profile of functions beside it: `python -m tests.benchmarks.spans FOLDER [SPANS]`.

On each CPU, threads take turns. A turn is a request, in which functions call one another up to ten deep.
"""

import random
import sys
from pathlib import Path

from tests.support.ctf_writer import Shape, TraceWriter

CPUS, THREADS, FIRST_TID = 4, 64, 1000
FUNCTIONS, DEEPEST, CALLS_PER_TURN = 2000, 10, 50
ENTRY, EXIT = "lttng_ust_cyg_profile:func_entry", "lttng_ust_cyg_profile:func_exit"
_EVENTS = {name: {"addr": "Q", "call_site": "Q"} for name in (ENTRY, EXIT)}
_ENVIRONMENT = {"domain": "ust", "tracer_name": "lttng-ust"}
_SHAPE = Shape(packet_bytes=1 << 19)  # LTTng-UST's default


def profile(user, cpu, now, draws):
    """One turn's calls. Returns the time at its end."""
    stack, left = [], CALLS_PER_TURN
    while left or stack:
        now += 100 + int(300 * draws.paretovariate(2))
        if left and len(stack) < DEEPEST and (not stack or draws.random() < 0.55):
            stack.append(0x401000 + 0x100 * draws.randrange(FUNCTIONS))
            user.event(now, cpu, ENTRY, stack[-1], 0)
            left -= 1
        else:
            user.event(now, cpu, EXIT, stack.pop(), 0)
    return now


def generate(folder, spans=500_000):
    draws, own_folder = random.Random(0), Path(folder, "ust")
    with (
        TraceWriter(folder, CPUS, _SHAPE) as kernel,
        TraceWriter(own_folder, CPUS, _SHAPE, _EVENTS, _ENVIRONMENT, uuid=bytes(16)) as user,
    ):
        for cpu in range(CPUS):
            now, tids = 1000, range(FIRST_TID + cpu, FIRST_TID + THREADS, CPUS)
            for turn in range(spans // CALLS_PER_TURN // CPUS):
                tid = tids[turn % len(tids)]
                kernel.wake(now := now + draws.randrange(1000, 50_000), cpu, tid)
                kernel.switch(now := now + 3000, cpu, 0, tid)
                kernel.switch(now := profile(user, cpu, now, draws) + 1000, cpu, tid, 0)


if __name__ == "__main__":
    generate(sys.argv[1], *map(int, sys.argv[2:]))
