"""Writes a perf.data, from perf.data-file-format.txt and perf_event.h. A test has perf read each shape back."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from analyses.sources.formats.bounded import zstd
from tests.support.tracepoints import EVENTS, START, Machine, names_in

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, RAW, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 6, 7, 8, 10, 16)
)
COPY = 3 << 12  # the user registers and stack
CGROUP = 1 << 21
WALL_CLOCK = 1_800_000_000 * 10**9  # at START
_LOST, _COMM, _SAMPLE, _LOST_SAMPLES, _FINISHED_ROUND = 2, 3, 9, 13, 68


@dataclass(frozen=True)
class PerfShape:
    machine: Machine = field(default_factory=Machine)
    is_pipe: bool = False
    is_folder: bool = False
    compression: int = 0  # the type of its records: 81, or 83
    is_backward: bool = False
    is_killed: bool = False
    in_namespace: bool = False
    attribute_size: int = 128
    sample_type: int = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW
    round_ns: int = 1 << 62
    frequency: int = 0
    lost_at_end: int = 0
    process: int = 100  # of threads 100 and 101
    notes: tuple = ()  # of Note
    groups: dict = field(default_factory=dict)  # by tid, the id of its cgroup
    build_ids: tuple = ()  # pairs of a path and an id
    host: tuple = ("host", "6.1.0", WALL_CLOCK)  # its name, its kernel, and the time of day at START
    architecture: str = "x86_64"
    copy: "Copy | None" = None  # that each sample has, with COPY in its type


@dataclass(frozen=True)
class Copy:
    registers: dict  # by perf's numbers
    memory: bytes
    room: int = 1024
    abi: int = 2  # 1 for a 32-bit program


@dataclass(frozen=True)
class Note:
    """A record about code."""

    kind: int
    misc: int
    codes: str
    values: tuple
    text: str = ""
    time: int = 0
    by: dict = field(default_factory=dict)  # the CPU and the tid in its trailer


def mapping(process, start, size, path, offset=0, time=0, inode=1, build_id=""):
    if build_id:
        values = (process, process, start, size, offset, len(build_id) // 2, bytes.fromhex(build_id), 5, 2)
        return Note(10, 2 | 1 << 14, "iiQQQB3x20sII", values, path, time)
    return Note(10, 2, "iiQQQ8xQ8xII", (process, process, start, size, offset, inode, 5, 2), path, time)


def kernel_mapping(start, size, path, offset=0):
    return Note(1, 1, "iiQQQ", (-1, 0, start, size, offset), path)


def bpf_program(start, size, name):
    return Note(17, 0, "QIHH", (start, size, 1, 0), name)


def forks(parent, child, time):
    return Note(7, 0, "IIIIQ", (child, parent, child, parent, time), time=time)


def switch_record(time, cpu, tid, way, is_wide=False):
    """`way` is as `perf script` prints it."""
    by = {"cpu": cpu, "tid": tid}
    if way == "EXIT":
        return Note(4, 0, "IIIIQ", (tid, 1, tid, 1, time), time=time, by=by)
    misc = {"IN": 0, "OUT": 1 << 13, "OUT preempt": 3 << 13}[way]
    return Note(15, misc, "II", (0, 0), time=time, by=by) if is_wide else Note(14, misc, "", (), time=time, by=by)


def execs(process, time):
    return Note(_COMM, 1 << 13, "II", (process, process), "new", time)


def _padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8) if text else b""


class _Writer:
    def __init__(self, story, shape):
        self.story, self.shape, self.pack = story, shape, shape.machine.pack
        self.names = names_in(story)
        self.cpus = sorted({event.cpu for event in story} | {note.by["cpu"] for note in shape.notes if note.by})

    def id(self, name, cpu):
        return 1000 + 100 * self.names.index(name) + self.cpus.index(cpu)

    def ids(self, name):
        return b"".join(self.pack("Q", self.id(name, cpu)) for cpu in self.cpus)

    def attribute(self, name):
        shape = self.shape
        bits = [1, 18, 25, *[10] * bool(shape.frequency)]  # inherit, sample_id_all, use_clockid, freq
        bits += [27] * shape.is_backward + [26] * any(note.kind in (14, 15) for note in shape.notes)
        flags = sum(1 << (63 - bit if shape.machine.is_big_endian else bit) for bit in bits)
        read_format = 0b1101  # a group, with ids and one time
        start = self.pack(
            "IIQQQQQ",
            2,
            shape.attribute_size,
            EVENTS[name][1],
            shape.frequency or 1,
            shape.sample_type,
            read_format,
            flags,
        )
        copied = (sum(1 << n for n in shape.copy.registers), shape.copy.room) if shape.copy else (0, 0)
        return (start.ljust(80, b"\0") + self.pack("QII", *copied, 1)).ljust(shape.attribute_size, b"\0")

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def note(self, note):
        trailer = self.trailer(replace(self.story[0], time=note.time, **note.by))
        return self.record(note.kind, self.pack(note.codes, *note.values) + _padded(note.text) + trailer, note.misc)

    def chain(self, event):
        words = [2**64 - 128, *(event.kernel or [0xFFFFFFFF81000010]), *([2**64 - 512, *event.user] * bool(event.user))]
        return self.pack(f"{len(words) + 1}Q", len(words), *words)

    def ids_of(self, tid):
        """Process and thread, as the recorder sees them. Threads 100 and 101 are one process."""
        if self.shape.in_namespace:
            return (tid - 90, tid - 90) if tid == 100 else (0, 0)
        return self.shape.process if tid in (100, 101) else tid, tid

    def parts(self, event):
        number = self.pack("Q", self.id(event.name, event.cpu))
        return {
            IDENTIFIER: number,
            IP: self.pack("Q", 0xFFFFFFFF81000000),
            TID: self.pack("II", *self.ids_of(event.tid)),
            TIME: self.pack("Q", event.time),
            ID: number,
            CPU: self.pack("II", event.cpu, 0),
            PERIOD: self.pack("Q", 1),
            READ: self.pack("QQQ", 1, 5, event.time) + number if self.shape.sample_type & READ else b"",
            CALLCHAIN: self.chain(event) if self.shape.sample_type & CALLCHAIN else b"",
        }

    def trailer(self, event):
        parts = self.parts(event)
        return b"".join(parts[part] for part in (TID, TIME, ID, CPU, IDENTIFIER) if self.shape.sample_type & part)

    def sample(self, event):
        payload = self.shape.machine.payload(event)
        parts = self.parts(event) | {RAW: self.shape.machine.sized(payload + bytes(-(len(payload) + 4) % 8), "I")}
        if copy := self.shape.copy:
            words = copy.abi, *(value for _, value in sorted(copy.registers.items())), copy.room
            memory = copy.memory[: copy.room]
            parts[COPY] = self.pack(f"{len(words)}Q{copy.room}sQ", *words, memory, len(memory))
        parts[CGROUP] = self.pack("Q", self.shape.groups.get(event.tid, 0))
        sample = self.record(_SAMPLE, b"".join(data for part, data in parts.items() if self.shape.sample_type & part))
        if not event.lost_before:
            return sample
        loss = self.record(_LOST, parts[ID] + self.pack("Q", event.lost_before) + self.trailer(event))
        return sample + loss if self.shape.is_backward else loss + sample

    def data(self, cpus):
        """Round after round, one CPU's buffer after another's."""
        stream, out = zstd.ZstdCompressor(), b""
        for _, round in groupby(self.story, lambda event: event.time // self.shape.round_ns):
            events = sorted((event for event in round if event.cpu in cpus), key=lambda event: event.cpu)
            plain = b"".join(map(self.sample, reversed(events) if self.shape.is_backward else events))
            out += self.compressed(stream, plain) if self.shape.compression else plain
            out += self.record(_FINISHED_ROUND, b"")
        return out

    def compressed(self, stream, plain):
        """The records straddle the pieces, and the stream never ends."""
        out = b""
        for first in range(0, len(plain), 3001):
            packed = stream.compress(plain[first : first + 3001], stream.FLUSH_BLOCK)
            padded = self.shape.machine.sized(packed) + bytes(-len(packed) % 8)
            out += self.record(self.shape.compression, packed if self.shape.compression == 81 else padded)
        return out

    def synthesized(self):
        trailer = bytes(len(self.trailer(self.story[0])))
        named = self.record(_COMM, self.pack("II", 4242, 4242) + b"spinner\0" + trailer)
        return named + b"".join(map(self.note, self.shape.notes))

    def totals(self):
        lost = self.shape.lost_at_end + sum(event.lost_before for event in self.story)
        return self.record(_LOST_SAMPLES, self.pack("Q", lost) + self.trailer(self.story[-1])) if lost else b""

    def features(self):
        machine, shape = self.shape.machine, self.shape
        tracing = machine.start(b"0.6") + machine.headers() + self.pack("I", 0) + machine.systems(self.names)
        texts = {3: shape.host[0].encode(), 4: shape.host[1].encode(), 5: b"6.1.0", 6: shape.architecture.encode()}
        found = {1: tracing + self.pack("IIQ", 0, 0, 0)}
        ids = (self.pack("i24s", -1, bytes.fromhex(number)) + _padded(path) for path, number in shape.build_ids)
        found |= {2: b"".join(self.record(0, entry, 2) for entry in ids)} if shape.build_ids else {}
        found |= {number: machine.sized(text.ljust(128, b"\0"), "I") for number, text in texts.items()}
        found[7] = self.pack("II", self.cpus[-1] + 1, self.cpus[-1] + 1)
        found |= {24: self.pack("Q", 1)} if shape.is_folder else {}
        found |= {27: self.pack("IIIII", 0, 1, 1, 1, 1 << 20)} if shape.compression else {}
        return found | {29: self.pack("IIQQ", 1, 1, shape.host[2], START)}

    def magic(self):
        return b"2ELIFREP" if self.shape.machine.is_big_endian else b"PERFILE2"

    def pipe(self):
        features = self.features()
        tracing = features.pop(1)
        tracing += bytes(-len(tracing) % 8)
        out = self.magic() + self.pack("Q", 16)
        out += b"".join(self.record(64, self.attribute(name) + self.ids(name)) for name in self.names)
        out += b"".join(
            self.record(80, self.pack("Q", n) + text + bytes(-len(text) % 8)) for n, text in features.items()
        )
        out += self.record(66, self.pack("II", len(tracing), 0)) + tracing
        return out + self.synthesized() + self.data(self.cpus) + self.totals()

    def file(self, cpus):
        data, features = self.synthesized() + self.data(cpus) + self.totals(), self.features()
        ids = b"".join(map(self.ids, self.names))
        size = len(ids) // len(self.names)
        entries = b"".join(
            self.attribute(name) + self.pack("QQ", 104 + n * size, size) for n, name in enumerate(self.names)
        )
        begin = 104 + len(ids) + len(entries)
        places = (104 + len(ids), len(entries), begin, 0 if self.shape.is_killed else len(data), 0, 0)
        bits = self.pack("L", sum(1 << number for number in features)).ljust(32, b"\0")
        out = self.magic() + self.pack("8Q", 104, self.shape.attribute_size + 16, *places) + bits + ids + entries + data
        if self.shape.is_killed:
            return out
        at = len(out) + 16 * len(features)
        for content in features.values():
            out += self.pack("QQ", at, len(content))
            at += len(content)
        return out + b"".join(features.values())


def write_perf(path, story, shape=None):
    writer = _Writer(story, shape or PerfShape())
    if writer.shape.is_folder:
        path.mkdir()
        (path / "data").write_bytes(writer.file([]))
        for number, cpu in enumerate(writer.cpus):
            (path / f"data.{number}").write_bytes(writer.data([cpu]))
    else:
        path.write_bytes(writer.pipe() if writer.shape.is_pipe else writer.file(writer.cpus))
    return path
