"""The definitions in docs/definitions.md, applied to one event at a time with dicts and lists.

It shares nothing with the compiled trackers, and handles only whole traces from LTTng 2.8 or later.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass
class Frame:
    kind: str
    key: int
    begin: int
    raised: int | None
    self_time: int = 0


def status_after(prev_state, release):
    """Only the values that occur in the recordings."""
    if prev_state in (0, 256, 1024, 2048, 4096):
        return "waiting"
    return "dead" if prev_state in {"4.1": (64,), "4.4": (64,), "4.15": (128,)}.get(release, (16, 32)) else "blocked"


class NaiveTracker:
    def __init__(self, kernel):
        self.release = ".".join(kernel.split(".")[:2])
        self.current, self.stacks, self.last_event, self.raised = {}, defaultdict(list), {}, {}
        self.parked, self.modes, self.calls, self.status, self.racing = {}, {}, {}, {}, {}
        self.woken = {}  # tid: when, and by which thread
        self.cpu_changes = defaultdict(list)  # cpu: time, tid, state
        self.thread_changes = defaultdict(list)  # tid: time, status
        self.frames = []  # begin, end, cpu, kind, self time, raise latency
        self.wakeups = []  # woken, switched in, tid
        self.wakers = {}  # by time of the wake-up and tid: the thread in whose context it was, or the kind of frame
        self.syscalls = []  # tid, name, entry, exit
        self.migrations, self.faults = Counter(), Counter()

    def feed(self, time, cpu, name, fields):
        stack, tid = self.stacks[cpu], self.current.get(cpu, -1 - cpu)
        if stack:
            stack[-1].self_time += time - self.last_event[cpu]
        self.last_event[cpu] = time
        stem, _, edge = name.rpartition("_")
        if name == "sched_switch":
            self.switch(time, cpu, fields)
        elif name in ("sched_waking", "sched_wakeup", "sched_wakeup_new"):
            self.wake(time, name, fields["tid"], stack[-1].kind if stack else self.current.get(cpu))
        elif name == "sched_process_fork":
            self.modes.pop(fields["child_tid"], None)
        elif name == "sched_migrate_task":
            self.migrations[fields["tid"]] += fields["orig_cpu"] != fields["dest_cpu"]
        elif "page_fault" in name and tid > 0:
            self.faults[tid] += 1
        elif name.endswith("sigreturn") or (name == "syscall_entry_unknown" and fields["id"] == 15):
            self.modes[tid] = "user"
        elif "syscall_entry_" in name:
            self.modes[tid], self.calls[tid] = "syscall", (name.partition("entry_")[2], time)
        elif "syscall_exit_" in name:
            self.modes[tid] = "user"
            if tid in self.calls:
                self.syscalls.append((tid, *self.calls.pop(tid), time))
        elif name == "irq_softirq_raise":
            self.raised.setdefault((cpu, fields["vec"]), time)
        elif stem in ("irq_handler", "irq_softirq", "timer_hrtimer_expire") or stem.startswith("x86_irq_vectors"):
            self.interrupt(time, cpu, edge, fields)
        if cpu in self.current:
            self.note(self.cpu_changes[cpu], time, self.current[cpu], self.cpu_state(cpu))

    @staticmethod
    def note(changes, time, *state):
        if changes and changes[-1][0] == time:
            changes.pop()
        if not changes or changes[-1][1:] != state:
            changes.append((time, *state))

    def become(self, tid, time, status):
        self.status[tid] = status
        self.note(self.thread_changes[tid], time, status)

    def cpu_state(self, cpu):
        kinds = [frame.kind for frame in self.stacks[cpu]]
        if kinds:
            return "softirq" if kinds[-1] == "softirq" or kinds[-2:] == ["softirq", "hrtimer"] else "interrupt"
        return self.modes.get(self.current[cpu], "running") if self.current[cpu] else "idle"

    def switch(self, time, cpu, fields):
        previous, following = fields["prev_tid"], fields["next_tid"]
        for known in (self.modes, self.calls):  # until its first switch, a CPU's events go to a stand-in
            if -1 - cpu in known:
                known[previous] = known.pop(-1 - cpu)
        self.parked[previous], self.stacks[cpu] = self.stacks[cpu], self.parked.pop(following, [])
        self.current[cpu] = following
        if previous:
            status = status_after(fields["prev_state"], self.release)
            if status == "blocked" and self.racing.pop(previous, False):
                status, self.woken[previous] = "waiting", time
            self.become(previous, time, status)
        if following:
            if following in self.woken:
                self.wakeups.append((self.woken.pop(following), time, following))
            self.become(following, time, "running")

    def wake(self, time, name, tid, context):
        status = self.status.get(tid)
        if status == "running":
            self.racing[tid] = name == "sched_waking"
        elif status != "waiting" and tid:
            self.become(tid, time, "waiting")
            self.woken[tid] = time
            if name == "sched_waking":
                self.wakers[time, tid] = context

    def interrupt(self, time, cpu, edge, fields):
        keys = {"irq": "hard", "vec": "softirq", "hrtimer": "hrtimer", "vector": "vector"}
        ((kind, key),) = ((kind, fields[field]) for field, kind in keys.items() if field in fields)
        stack = self.stacks[cpu]
        if edge == "entry":
            stack.append(Frame(kind, key, time, self.raised.pop((cpu, key), None) if kind == "softirq" else None))
        elif stack and (stack[-1].kind, stack[-1].key) == (kind, key):
            frame = stack.pop()
            latency = -1 if frame.raised is None else frame.begin - frame.raised
            self.frames.append((frame.begin, time, cpu, kind, frame.self_time, latency))
