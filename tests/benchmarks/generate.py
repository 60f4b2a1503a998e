"""Writes the trace of a busy machine: `python -m tests.benchmarks.generate FOLDER CPUS THREADS TURNS FILES`."""

import random
import sys

from tests.support.ctf_writer import DEAD, SLEEPING, Shape, TraceWriter

FIRST_TID = 1000
EVENTS_PER_PACKET = 100  # about, at the writer's packet size and with this mix of events


def generate(folder, cpus, threads, turns, files):
    """Each thread is forked, is woken and runs `turns` times on one CPU, and exits. Every other run is interrupted."""
    events = threads * (1 + 5 * turns)
    shape = Shape(packets_per_file=max(events // EVENTS_PER_PACKET // files, 1))
    lengths = random.Random(0)
    with TraceWriter(folder, cpus, shape) as trace:
        for cpu in range(cpus):
            now, parent = 1000 + cpu, 100 + cpu
            tids = range(FIRST_TID + cpu, FIRST_TID + threads, cpus)
            trace.switch(now, cpu, 0, parent)
            for tid in tids:
                trace.fork(now := now + 2000, cpu, parent, tid)
            trace.switch(now := now + 2000, cpu, parent, 0)
            for turn in range(turns):
                for number, tid in enumerate(tids):
                    trace.wake(now := now + lengths.randrange(1000, 50_000), cpu, tid)
                    trace.switch(now := now + int(3000 * lengths.paretovariate(2)), cpu, 0, tid)
                    if (turn + number) % 2:
                        trace.irq(now + 1000, now := now + lengths.randrange(2000, 9000), cpu, 30 + cpu % 16)
                    state = DEAD if turn == turns - 1 else SLEEPING
                    trace.switch(now := now + lengths.randrange(1000, 90_000), cpu, tid, 0, state)


if __name__ == "__main__":
    generate(sys.argv[1], *map(int, sys.argv[2:]))
