"""A small kernel, and a thread that sleeps in it."""

from dataclasses import replace

from analyses.queries.stacks.tallies import stack_row, tallies
from tests.support.perfdata_writer import CALLCHAIN, PerfShape, kernel_mapping, write_perf
from tests.support.tracepoints import MS, Story

TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0100000
SIZE = 0x10000
FUNCTIONS = ["_text", "__schedule", "schedule", "pipe_write", "hrtimer_wakeup", "__x64_sys_write"]
SLEEP = ["__schedule", "schedule", "pipe_write", "__x64_sys_write"]
KERNEL = kernel_mapping(TEXT, SIZE, "[kernel.kallsyms]_text", TEXT)
STACKED = PerfShape(sample_type=PerfShape().sample_type | CALLCHAIN)


def kallsyms(text=TEXT, module=MODULE, size=SIZE, digits=16):
    lines = [f"{0:0{digits}x} A fixed_percpu_data"]
    lines += (f"{text + 0x100 * n:0{digits}x} T {name}" for n, name in enumerate(FUNCTIONS))
    lines.append(f"{text + size:0{digits}x} T _etext")
    lines += (f"{module + 0x40 * n:0{digits}x} t {name}\t[my_disk]" for n, name in enumerate(["probe", "submit"]))
    return "\n".join(lines) + "\n"


def inside(names, text=TEXT):
    return [text + 0x100 * FUNCTIONS.index(name) + 9 for name in names]


def sleeps(*stacks):
    """Thread 100 sleeps once with each, for 8 ms. A stack is its kernel addresses and its user ones."""
    story = Story().switch(0, 0, 100)
    for number, (kernel, user) in enumerate(stacks):
        time = (10 * number + 1) * MS
        story.switch(time, 0, 0).under(kernel, user).waking(time + 7 * MS, 0, 100, 0).switch(time + 8 * MS, 0, 100)
    return story.told()


def perf_data(folder, story, *notes, **shape):
    return write_perf(folder / "perf.data", story, replace(STACKED, notes=notes, **shape))


def off_cpu(trace):
    return [stack_row(tally) for tally in tallies(trace, trace.whole)]


def only_stack(trace):
    (row,) = off_cpu(trace)
    return row.stack
