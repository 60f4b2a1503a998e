"""Writes a trace.dat, from trace-cmd.dat.v6(5) and v7(5). A test has trace-cmd read each shape back."""

import zlib
from dataclasses import dataclass, field

from analyses.sources.formats.bounded import zstd
from tests.support.tracepoints import Happening, Machine, names_in

DATE, CPUSTAT, BUFFER, TRACECLOCK, UNAME, OFFSET, CPUCOUNT, TIME_SHIFT, TSC2NSEC = 1, 2, 3, 4, 5, 7, 8, 12, 14
_PADDING, _TIME_EXTEND, _TIME_STAMP = 29, 30, 31
_COMPRESS = {"zlib": zlib.compress, "zstd": zstd.compress}


@dataclass(frozen=True)
class DatShape:
    version: int = 6
    compression: str = "none"
    machine: Machine = field(default_factory=Machine)
    clock: str = "mono"
    page_size: int = 4096
    has_oddities: bool = False  # discarded events, absolute time stamps, and lengths in a word of their own
    options: tuple = ((UNAME, b"Linux host 6.1.0 x86_64\0"),)
    kallsyms: bytes = b""


def stack_events(event):
    """The kernel's has a depth, and rubbish after it. The user's ends with zeros."""
    if event.kernel:
        fields = {"size": len(event.kernel), "caller": [*event.kernel, *[77] * 8][:8]}
        yield Happening(event.time + 1, event.cpu, event.tid, "kernel_stack", fields)
    if event.user:
        fields = {"tgid": event.tid, "caller": [*event.user, *[0] * 8][:8]}
        yield Happening(event.time + 2, event.cpu, event.tid, "user_stack", fields)


def pages(events, shape):
    """Of one CPU. A loss starts a page."""
    machine, done = shape.machine, []
    room = shape.page_size - 8 - 2 * machine.long_size

    def header(kind, delta):
        return machine.pack("I", kind << 27 | delta if machine.is_big_endian else delta << 5 | kind)

    def encode(event, delta):
        payload = machine.payload(event)
        payload += bytes(-len(payload) % 4)
        before = b""
        if shape.has_oddities and event.name == "sched_switch":
            before, delta = header(_TIME_STAMP, event.time % 2**27) + machine.pack("I", event.time >> 27), 0
        elif delta >> 27:
            before, delta = header(_TIME_EXTEND, delta % 2**27) + machine.pack("I", delta >> 27), 0
        elif shape.has_oddities and delta > 7:
            before, delta = header(_PADDING, 7) + machine.pack("I", 12) + bytes(8), delta - 7
        if len(payload) > 112 or (shape.has_oddities and event.name == "sys_exit"):
            return before + header(0, delta) + machine.pack("I", len(payload) + 4) + payload
        return before + header(len(payload) // 4, delta) + payload

    previous = 0
    for event in (each for owner in events for each in (owner, *stack_events(owner))):
        encoded = encode(event, event.time - previous) if done and not event.lost_before else None
        if encoded is None or len(done[-1][1]) + len(encoded) > room:
            done.append((event, bytearray()))
            encoded = encode(event, 0)
        done[-1][1].extend(encoded)
        previous = event.time
    for first, data in done:
        flags = 3 << 30 if first.lost_before > 0 else 1 << 31 if first.lost_before else 0  # a negative one has no count
        page = machine.pack("QL", first.time, len(data) | flags) + data + machine.pack("L", max(first.lost_before, 0))
        yield page.ljust(shape.page_size, b"\0")


def write_dat(path, story, shape=None, instances=None, described=()):
    """`instances` gives the story of each besides the top one."""
    shape = shape or DatShape()
    stories = {"": story, **(instances or {})}
    everything = [event for own in stories.values() for event in own]
    everything += [stack for event in everything for stack in stack_events(event)]
    cpu_count = max((event.cpu for event in everything), default=0) + 1
    buffers = {
        name: [list(pages([event for event in own if event.cpu == cpu], shape)) for cpu in range(cpu_count)]
        for name, own in stories.items()
    }
    write = _version_6 if shape.version == 6 else _version_7
    path.write_bytes(write(shape, sorted({*names_in(everything), *described}), buffers, cpu_count))
    return path


def _option(machine, number, content):
    return machine.pack("H", number) + machine.sized(content, "I")


def _version_6(shape, names, buffers, cpu_count):
    machine, clocks = shape.machine, f"local [{shape.clock}]\n".encode()
    out = bytearray(machine.start(b"6", shape.page_size) + machine.headers(shape.page_size))
    out += machine.pack("I", 0) + machine.systems(names) + machine.sized(shape.kallsyms, "I")
    out += machine.pack("I", 0) + machine.sized(b"4242 spinner\n")
    out += machine.pack("I", cpu_count) + b"options  \0"
    out += b"".join(_option(machine, *option) for option in [*shape.options, (TRACECLOCK, b"")])
    pointers = {}
    for name in list(buffers)[1:]:
        pointers[name] = len(out) + 6
        out += _option(machine, BUFFER, bytes(8) + name.encode() + b"\0")
    out += machine.pack("H", 0)
    for name, cpus in buffers.items():
        if name:
            out[pointers[name] : pointers[name] + 8] = machine.pack("Q", len(out))
        out += b"flyrecord\0"
        at = len(out) + 16 * cpu_count + 8 + len(clocks)
        start = at = at + -at % shape.page_size
        for own in cpus:
            out += machine.pack("QQ", at, len(own) * shape.page_size)
            at += len(own) * shape.page_size
        out = (out + machine.sized(clocks)).ljust(start, b"\0") + b"".join(page for own in cpus for page in own)
    return out


def _version_7(shape, names, buffers, cpu_count):
    machine, compress = shape.machine, _COMPRESS.get(shape.compression)
    out = bytearray(machine.start(b"7", shape.page_size) + shape.compression.encode() + b"\0" + b"1\0")
    first_options = len(out)
    out += bytes(8)

    def packed(content):
        return machine.pack("II", len(compress(content)), len(content)) + compress(content)

    def section(number, content, may_compress=True):
        is_compressed, at = bool(compress and may_compress), len(out)
        out.extend(
            machine.pack("HHI", number, is_compressed, 0) + machine.sized(packed(content) if is_compressed else content)
        )
        return machine.pack("Q", at)

    parts = {16: machine.headers(shape.page_size), 17: machine.pack("I", 0), 18: machine.systems(names)}
    parts |= {19: machine.sized(shape.kallsyms, "I"), 20: machine.pack("I", 0), 21: machine.sized(b"4242 spinner\n")}
    options = [(number, section(number, content)) for number, content in parts.items()]
    options += [*shape.options, (CPUCOUNT, machine.pack("I", cpu_count))]
    later = []
    for name, cpus in buffers.items():
        start, table = len(out), []
        out += machine.pack("HHIQ", BUFFER, bool(compress), 0, 0)
        for cpu, own in enumerate(cpus):
            out += bytes(-len(out) % shape.page_size)
            chunks = [b"".join(own[first : first + 2]) for first in range(0, len(own), 2)]
            data = b"".join(map(packed, chunks) if compress else own)
            table += [machine.pack("IQQ", cpu, len(out), len(data))] if own else []
            out += (machine.pack("I", len(chunks)) if compress else b"") + data
        out[start + 8 : start + 16] = machine.pack("Q", len(out) - start - 16)
        about = f"{name}\0{shape.clock}\0".encode() + machine.pack("II", shape.page_size, len(table))
        later.append((BUFFER, machine.pack("Q", start) + about + b"".join(table)))
    following = bytes(8)
    for chained in (later, options):
        following = section(0, b"".join(_option(machine, *option) for option in [*chained, (0, following)]), False)
    out[first_options : first_options + 8] = following
    section(15, b"\0")
    return out
