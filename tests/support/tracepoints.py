"""Events as the kernel's tracepoints give them, for the writers of perf.data, trace.dat, text and Perfetto."""

import struct
from dataclasses import dataclass, field
from functools import cache

US, MS = 1000, 1_000_000
START = 100_000 * MS
HARD_IRQ = 0x08  # in common_flags
READ, FUTEX, EPOLL_WAIT = 0, 202, 232  # on x86-64

_WAKE = ["char comm[16]", "pid_t pid", "int prio", "int target_cpu"]
_SWITCH = [
    f"{kind} {side}_{name}"
    for side in ("prev", "next")
    for kind, name in [("char", "comm[16]"), ("pid_t", "pid"), ("int", "prio")]
]
_PORTS = ["unsigned short sport", "unsigned short dport", "unsigned short family"]
_FAMILY = ["unsigned short family", "unsigned short protocol"]
_TRANSFER = ["unsigned long sk", *_FAMILY, "int ret", "int flags"]
# Each one's system, id and fields. The ids of `sched` are in the kernel's order.
EVENTS = {
    "sched_migrate_task": ("sched", 318, [*_WAKE[:3], "int orig_cpu", "int dest_cpu"]),
    "sched_switch": ("sched", 319, [*_SWITCH[:3], "long prev_state", *_SWITCH[3:]]),
    "sched_wakeup": ("sched", 321, _WAKE),
    "sched_waking": ("sched", 322, _WAKE),
    "irq_handler_entry": ("irq", 150, ["int irq", "__data_loc char[] name"]),
    "irq_handler_exit": ("irq", 149, ["int irq", "int ret"]),
    "softirq_raise": ("irq", 153, ["unsigned int vec"]),
    "softirq_exit": ("irq", 154, ["unsigned int vec"]),
    "softirq_entry": ("irq", 155, ["unsigned int vec"]),
    "call_function_single_entry": ("irq_vectors", 80, ["int vector"]),
    "call_function_single_exit": ("irq_vectors", 79, ["int vector"]),
    "ipi_send_cpu": ("ipi", 90, ["unsigned int cpu", "unsigned long callsite", "unsigned long callback"]),
    "ipi_send_cpumask": ("ipi", 89, ["__data_loc cpumask_t cpumask", "unsigned long callback"]),
    "csd_queue_cpu": ("csd", 88, ["unsigned int cpu", "unsigned long callsite", "unsigned long func"]),
    "local_timer_entry": ("irq_vectors", 92, ["int vector"]),
    "local_timer_exit": ("irq_vectors", 91, ["int vector"]),
    "hrtimer_expire_entry": ("timer", 411, ["unsigned long hrtimer", "long now", "unsigned long function"]),
    "hrtimer_expire_exit": ("timer", 410, ["unsigned long hrtimer"]),
    "hrtimer_start": ("timer", 412, ["unsigned long hrtimer", "unsigned long function", "long expires"]),
    "block_rq_complete": ("block", 1200, ["unsigned int dev", "unsigned long sector", "unsigned int nr_sector"]),
    "netif_receive_skb": ("net", 1454, ["unsigned long skbaddr", "unsigned int len", "__data_loc char[] name"]),
    "tcp_probe": ("tcp", 1426, [*_PORTS, "unsigned short data_len", "unsigned long skaddr"]),
    "tcp_rcv_space_adjust": ("tcp", 1428, ["unsigned long skaddr", *_PORTS]),
    "sock_recv_length": ("sock", 1434, _TRANSFER),
    "sock_send_length": ("sock", 1435, _TRANSFER),
    "sk_data_ready": ("sock", 1436, ["unsigned long skaddr", *_FAMILY]),
    "sys_enter": ("raw_syscalls", 22, ["long id", "unsigned long args[6]"]),
    "sys_exit": ("raw_syscalls", 21, ["long id", "long ret"]),
    "sched_process_exec": ("sched", 312, ["__rel_loc char[] filename", "pid_t pid", "pid_t old_pid"]),
    "contention_begin": ("lock", 400, ["unsigned long lock_addr", "unsigned int flags"]),
    "contention_end": ("lock", 401, ["unsigned long lock_addr", "int ret"]),
    "sched_process_fork": ("sched", 313, ["pid_t parent_pid", "char child_comm[16]", "pid_t child_pid"]),
    "cgroup_attach_task": ("cgroup", 500, ["int dst_root", "int pid", "__data_loc char[] dst_path"]),
    "cgroup_mkdir": ("cgroup", 501, ["int root", "int id", "__data_loc char[] path"]),
    "kernel_stack": ("ftrace", 4, ["int size", "unsigned long caller[8]"]),
    "user_stack": ("ftrace", 12, ["unsigned int tgid", "unsigned long caller[8]"]),
}
_COMMON = [
    "unsigned short common_type",
    "unsigned char common_flags",
    "unsigned char common_preempt_count",
    "int common_pid",
]
_CODES = {
    "char": "s",
    "long": "l",
    "unsigned long": "L",
    "unsigned short": "H",
    "unsigned char": "B",
    "unsigned int": "I",
}


@dataclass
class Happening:
    time: int
    cpu: int
    tid: int
    name: str
    fields: dict = field(default_factory=dict)
    flags: int = 0
    lost_before: int = 0  # so many of the CPU's events are missing before it
    kernel: tuple = ()  # its stack
    user: tuple = ()


@cache
def _packer(codes, is_big_endian, long_size):
    codes = codes.replace("L", "Q").replace("l", "q") if long_size == 8 else codes
    return struct.Struct((">" if is_big_endian else "<") + codes)


@cache
def _layout(machine, declarations):
    """Each field's declaration, name, code, offset and size."""
    at, fields = 0, []
    for declaration in (*_COMMON, *declarations):
        kind, _, variable = declaration.rpartition(" ")
        variable, _, length = variable.rstrip("]").partition("[")
        element = "I" if "_loc " in kind else _CODES.get(kind, "i")
        at += -at % machine.size(element)
        size = machine.size(length + element)
        fields.append((declaration, variable, length + element, at, size))
        at += size
    return fields


@cache
def _payload_layout(machine, declarations):
    """A packer of the fixed part. For each field, its name and, if it points to a string, where it counts from."""
    codes, end, fields = "", 0, []
    for declaration, variable, code, at, size in _layout(machine, declarations):
        codes, end = codes + "x" * (at - end) + code, at + size
        fields.append((variable, end if "__rel_loc " in declaration else 0 if "_loc " in declaration else None))
    return _packer(codes, machine.is_big_endian, machine.long_size), fields


@dataclass(frozen=True)
class Machine:
    is_big_endian: bool = False
    long_size: int = 8

    def pack(self, codes, *values):
        """`L` and `l` are the kernel's long."""
        return _packer(codes, self.is_big_endian, self.long_size).pack(*values)

    def _fields(self, name):
        return _layout(self, tuple(EVENTS[name][2]))

    def offsets(self, name):
        """Where each field lies in the payload, and its size."""
        return {variable: (at, size) for _, variable, _, at, size in self._fields(name)}

    def size(self, code):
        return _packer(code, self.is_big_endian, self.long_size).size

    def format(self, name):
        lines = [f"name: {name}", f"ID: {EVENTS[name][1]}", "format:"]
        printed = []
        for declaration, variable, code, at, size in self._fields(name):
            lines.append(f"\tfield:{declaration};\toffset:{at};\tsize:{size};\tsigned:{int(code in 'il')};")
            if variable == "common_pid":
                lines.append("")
            elif "_loc " in declaration:
                printed.append((f"{variable}=%s", f"__get_{'rel_' if 'rel' in declaration else ''}str({variable})"))
            elif not variable.startswith("common_") and variable != "args":
                printed.append(
                    (f"{variable}={'%s' if code == '16s' else '%ld' if code in 'lL' else '%d'}", f"REC->{variable}")
                )
        texts, values = zip(*printed, strict=True)
        return "\n".join([*lines, "", f'print fmt: "{" ".join(texts)}", {", ".join(values)}', ""]).encode()

    def payload(self, event):
        _, number, declarations = EVENTS[event.name]
        packer, own = _payload_layout(self, tuple(declarations))
        given = {"common_type": number, "common_flags": event.flags, "common_preempt_count": 0}
        given |= {"common_pid": event.tid, **event.fields}
        values, strings = [], b""
        for variable, origin in own:
            value = given[variable]
            if isinstance(value, str):
                value = value.encode()
            if origin is not None:
                strings, value = strings + value + b"\0", (len(value) + 1) << 16 | packer.size + len(strings) - origin
            values += value if isinstance(value, list) else [value]
        return packer.pack(*values) + strings

    def sized(self, content, code="Q"):
        return self.pack(code, len(content)) + content

    def start(self, version, page_size=4096):
        """What trace.dat and perf's tracing data begin with."""
        return b"\x17\x08Dtracing" + version + b"\0" + self.pack("BBI", self.is_big_endian, self.long_size, page_size)

    def headers(self, page_size=4096):
        data = 8 + self.long_size
        page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_size};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{data};\tsize:{page_size - data};\tsigned:1;\n"
        )
        return b"header_page\0" + self.sized(page.encode()) + b"header_event\0" + self.sized(b"# entry header\n")

    def systems(self, names):
        systems = {EVENTS[name][0]: [] for name in names}
        for name in names:
            systems[EVENTS[name][0]].append(self.sized(self.format(name)))
        parts = (system.encode() + b"\0" + self.pack("I", len(own)) + b"".join(own) for system, own in systems.items())
        return self.pack("I", len(systems)) + b"".join(parts)


def names_in(story):
    return sorted({event.name for event in story})


class Story(list):
    """Happenings, in the order of their times once `told`. Times count from START, and thread n is `worker n`."""

    def __init__(self):
        super().__init__()
        self.running, self.names = {}, {}

    def comm(self, tid, cpu):
        return self.names.get(tid, f"worker {tid}") if tid else f"swapper/{cpu}"

    def add(self, time, cpu, event, /, common_flags=0, **fields):
        self.append(Happening(START + time, cpu, self.running.get(cpu, 0), event, fields, common_flags))
        return self

    def switch(self, time, cpu, to, state=1):
        tid = self.running.get(cpu, 0)
        leaving = {
            "prev_comm": self.comm(tid, cpu),
            "prev_pid": tid,
            "prev_prio": 120,
            "prev_state": state if tid else 0,
        }
        self.add(time, cpu, "sched_switch", **leaving, next_comm=self.comm(to, cpu), next_pid=to, next_prio=120)
        self.running[cpu] = to
        return self

    def waking(self, time, cpu, tid, target, flags=0, event="sched_waking"):
        return self.add(time, cpu, event, flags, comm=self.comm(tid, target), pid=tid, prio=120, target_cpu=target)

    def call(self, time, cpu, number, *args):
        return self.add(time, cpu, "sys_enter", id=number, args=[*args, *[0] * (6 - len(args))])

    def under(self, kernel, user=()):
        """The stack of the last event."""
        self[-1].kernel, self[-1].user = tuple(kernel), tuple(user)
        return self

    def told(self):
        return sorted(self, key=lambda event: event.time)


def busy(rounds=60, cpus=(0, 1), names=None):
    """Each millisecond, on each CPU, an interrupt wakes a worker that soon sleeps again. Then there is a long silence.

    In the last round, thread 999 keeps the first CPU's worker waiting for 30 ms.
    """
    story = Story()
    story.names = names or {}
    for number in range(rounds):
        for place, cpu in enumerate(cpus):
            is_last = number == rounds - 1
            time, tid = number * MS + place * 20 * US + (500 * MS if is_last else 0), 100 + place
            if is_last and not place:
                story.switch(time - 10 * US, cpu, 999)
            elif is_last:  # so that each tracer knows what this CPU did meanwhile
                time += 29 * MS
            story.add(time, cpu, "irq_handler_entry", HARD_IRQ, irq=30, name="eth0 rx")
            story.waking(time + US, cpu, tid, cpu, HARD_IRQ).waking(
                time + 2 * US, cpu, tid, cpu, HARD_IRQ, "sched_wakeup"
            )
            story.add(time + 3 * US, cpu, "irq_handler_exit", HARD_IRQ, irq=30, ret=1)
            time += 30 * MS if is_last and not place else 10 * US
            story.switch(time + US, cpu, tid).add(time + 2 * US, cpu, "sys_exit", id=READ, ret=-11)
            story.call(time + 200 * US, cpu, (READ, FUTEX, EPOLL_WAIT)[number % 3], 3).switch(time + 201 * US, cpu, 0)
    return story.told()
