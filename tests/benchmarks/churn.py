"""Writes what `lttui record` would of a server that starts a thread for each connection.

`python -m tests.benchmarks.churn FOLDER [CONNECTIONS [SECONDS]]`
"""

import sys

from tests.benchmarks.recording import payload_of, recording, sample, thread_name
from tests.support.tracepoints import MS, START, US

SERVER, FIRST_WORKER = 900, 1000
_READ, _WRITE, _CLOSE, _ACCEPT, _SOCKET, _DEAD, _HARD_IRQ = 0, 1, 3, 43, 5, 16, 0x08
_ROUND_NS = 250 * MS
EVENTS = "sched_switch", "sched_waking", "sched_process_fork", "sys_enter", "sys_exit"


def switch(leaving, coming, state):
    before, after = (("swapper" if tid == 0 else "shop", tid, 120) for tid in (leaving, coming))
    fields = zip(
        ("prev_comm", "prev_pid", "prev_prio", "next_comm", "next_pid", "next_prio"), before + after, strict=True
    )
    return leaving, "sched_switch", dict(fields, prev_state=state)


def wake(waker, tid):
    return waker, "sched_waking", {"comm": "shop", "pid": tid, "prio": 120, "target_cpu": 0}


def samples(events, time):
    """5 us apart. The idle thread wakes others from an interrupt."""
    records = []
    for number, (tid, event, fields) in enumerate(events):
        payload = payload_of(event, fields | {"common_pid": tid}, _HARD_IRQ * (event == "sched_waking" and not tid))
        records.append(sample(event, time + 5 * US * number, 0, tid and SERVER, tid, payload))
    return b"".join(records)


def connection(worker):
    """Its events, each with the thread that runs. The last five come once the answer is ready."""

    def call(tid, number, result):
        return [
            (tid, "sys_enter", {"id": number, "args": [_SOCKET] * 6}),
            (tid, "sys_exit", {"id": number, "ret": result}),
        ]

    accept, accepted = call(SERVER, _ACCEPT, _SOCKET)
    fork = SERVER, "sched_process_fork", {"parent_pid": SERVER, "child_comm": "shop", "child_pid": worker}
    return [
        *(wake(0, SERVER), switch(0, SERVER, 0), accepted, fork, wake(SERVER, worker), accept),
        *(switch(SERVER, worker, 1), *call(worker, _READ, 100)),
        *(*call(worker, _WRITE, 500), *call(worker, _CLOSE, 0), switch(worker, 0, _DEAD)),
    ]


def generate(folder, connections=4000, seconds=1, stalls=()):
    """`stalls` has pairs of a connection's number, and how long its thread works."""
    time, round_end, records, stalls = START, START + _ROUND_NS, [], dict(stalls)
    with recording(folder, EVENTS, 1) as file:
        file.add(thread_name(SERVER, SERVER, "shop"))
        for number in range(connections):
            events = connection(FIRST_WORKER + number)
            for part, work_ns in ((events[:-5], 0), (events[-5:], stalls.get(number, 0))):
                time += work_ns
                if time > round_end and records:
                    file.add(b"".join(records))
                    round_end, records = time + _ROUND_NS, []
                records.append(samples(part, time))
                time += 5 * US * len(part)
            time += seconds * 1000 * MS // connections - 5 * US * len(events)
        file.add(b"".join(records))


if __name__ == "__main__":
    generate(sys.argv[1], *map(int, sys.argv[2:]))
