"""What the fuzzer and the mutation test feed bytes to. A target may refuse them, but only with a TraceError."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from analyses.base.errors import TraceError
from analyses.detect.order.ranking import triage
from analyses.index.build import build_index
from analyses.index.store import load_index
from analyses.locating import Options
from analyses.model.application import Pair
from analyses.model.delays.flight import Baselines, Flight
from analyses.opening import open_trace
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Event, Place, events
from analyses.queries.events.spans import span_rows
from analyses.queries.events.wording import Wording
from analyses.queries.io.files import file_stats
from analyses.queries.io.syscalls import syscall_stats
from analyses.queries.stacks.flames import flame_graph
from analyses.queries.summary import summarize
from analyses.sources.formats.bounded import inflate, zstd_packed
from analyses.sources.formats.ctf.listing import CtfEvents
from analyses.sources.formats.ctf.session import CtfSession
from analyses.sources.formats.ctf.source import CtfSource
from analyses.sources.formats.format import Part, Reading
from analyses.sources.formats.listing import NOTHING
from analyses.sources.formats.perfdata.flight import pack_baselines, pack_flight, read_baselines, read_flight
from analyses.sources.formats.perfdata.format import PerfData
from analyses.sources.formats.perfetto.format import PerfettoTrace
from analyses.sources.formats.shapes import Search
from analyses.sources.formats.source import StreamLog
from analyses.sources.formats.text.damage.others import describe_other_text
from analyses.sources.formats.text.format import TraceText
from analyses.sources.formats.tracedat.format import TraceDat
from analyses.trace import Trace
from tests.fuzz import seeds
from tests.fuzz.symbols import SymbolFiles
from tests.reading.common import ctf_trace
from tests.stacks.common import KERNEL, MODULE, SLEEP, STACKED, inside
from tests.stacks.test_reading import PERF_FRAMES, as_text, write_samples
from tests.support.ctf_writer import EVENTS, Shape, TraceWriter
from tests.support.perfdata_writer import PerfShape, bpf_program, execs, forks, mapping, write_perf
from tests.support.perfetto_writer import write_track_events
from tests.support.text_writer import text_of
from tests.support.tracedat_writer import DatShape, write_dat
from tests.support.tracepoints import MS, START, Machine, Story, busy
from tests.tracepoints.common import DAT_SHAPES, ONE_OF_EACH, WRITERS, losing

SHAPES = [
    Shape(packet_bytes=512),
    Shape("ctf2", big_endian=True, aligned=True, header="large", packet_bytes=512),
    Shape("packets", aligned=True, packet_bytes=512, numbered=False),
]
_NEXT_FILE = b"NEXTFILE"
_MORE_EVENTS = {
    "timer_hrtimer_start": {"hrtimer": "Q", "expires": "q"},
    "timer_hrtimer_expire_entry": {"hrtimer": "Q", "now": "q", "function": "Q"},
    "timer_hrtimer_expire_exit": {"hrtimer": "Q"},
    "sched_migrate_task": {"tid": "i", "orig_cpu": "i", "dest_cpu": "i"},
    "sched_process_exec": {"filename": "string", "tid": "i", "old_tid": "i"},
    "lttng_statedump_process_state": {"tid": "i", "pid": "i", "type": "i", "status": "i", "cpu": "i"},
    "block_rq_complete": {"dev": "I"},
    "syscall_entry_unknown": {"id": "I"},
    "syscall_exit_unknown": {},
}
# Syntax that the writer never uses, for the fuzzer to build on.
_MORE_TSDL = rb"""
typealias integer { size = 8; base = x; } := unsigned char; typedef unsigned char pair[2], byte; // comment
enum e : byte { a, "b\n" = 0x1 ... 0377 }; variant v { byte a; struct { byte n; pair p[n]; } b; };
event { name = "irq_handler_exit"; id = 5; context := struct { byte c; }; fields := struct {
    enum e tag; variant v <tag> x; floating_point { exp_dig = 8; mant_dig = 24; byte_order = be; } f; } align(8); };
"""
_MORE_CTF2 = b"""\x1e{"type": "field-class-alias", "name": "b", "field-class": {"type": "fixed-length-unsigned-integer",
"length": 8, "byte-order": "big-endian", "mappings": {"a": [[0, 9]]}, "preferred-display-base": 16}}
\x1e{"type": "event-record-class", "id": 5, "payload-field-class": {"type": "structure", "member-classes": [
{"name": "n", "field-class": "b"}, {"name": "f", "field-class": {"type": "fixed-length-floating-point-number",
"length": 32, "byte-order": "big-endian"}}, {"name": "a", "field-class": {"type": "static-length-array", "length": 3,
"element-field-class": "b"}}, {"name": "s", "field-class": {"type": "dynamic-length-string",
"length-field-location": {"origin": "event-record-payload", "path": ["a", null, "n"]}}}]}}
"""
_MORE_TEXT = """cpus=2\r
# arch : x86_64
##### CPU 1 buffer started ####
\x1b[31ma:b-5 [000] 100.001000: sched_switch: a:b:5 [120] D|K ==> c:6 [4294967295]
 c 6/6 [000] 100.001100: 250 cpu-clock: \n\tffff81 f+0x1 (vmlinux)
 :-1 -1 [001] 100.001200: block:block_rq_issue: 8,0 WS 4096 () 64 + 8 [c]
 c 6 [001] 100.001300: PERF_RECORD_LOST lost 3
c-6 0d.h1 100.001400: hrtimer_expire_entry: hrtimer=0xff now=5 function=tick/0x0\\n\\
c-6 [000] .... 100.001500: sys_futex(uaddr: 7f, op: 80, val: 2)
c-6 [000] .... 100.001600: sys_futex -> 0xfffffffffffffff5
c-6 [000] .... 100.001700: <stack trace>
 => schedule
"""


def write_sample(folder, shape, events=EVENTS):
    with TraceWriter(folder, 2, shape, events) as trace:
        trace.fork(10, 0, 1, 7)
        trace.wake(20, 0, 7, target=1)
        trace.switch(30, 1, 0, 7)
        trace.irq(40, 50, 1, 9)
        for name in ("raise", "entry", "exit"):
            trace.event(60, 1, f"irq_softirq_{name}", 1)
        for name, kinds in events.items():
            if name not in EVENTS:
                trace.event(70, 1, name, *(b"x" if kind == "string" else 7 for kind in kinds.values()))
        trace.discard(1, 3)
        for tid in range(7, 13):
            trace.switch(tid * 100_000_000, 1, tid, tid + 1, state=tid % 2)
    return trace.kernel


WORDING = Wording("x86_64", lambda address: address)


def text_at(opened, row):
    event = Event(Place(0), None, opened.name(opened.events["class_id"].item(row)), *opened.fields(row), WORDING)
    return f"{event.name} {event.text}"


def search_for(opened, row):
    """Sifting reads every row, and must keep the one whose whole text is asked for."""
    assert row in opened.sift(Search([text_at(opened, row)], WORDING))


def read_all(trace):
    for opened in map(trace.open_piece, range(len(trace.pieces))):
        search_for(opened, len(opened.events) // 2)
    listed = len([event.text for event in events(trace, trace.whole, Criteria())])
    assert trace.event_count <= listed <= trace.event_count + summarize(trace).user_events
    health.warnings(trace, trace.whole, health.FOR_TRIAGE)
    syscall_stats(trace, trace.whole, Criteria())
    list(span_rows(trace, trace.whole, Criteria()))


class Decoder:
    """The first byte picks the metadata; the rest is stream files, which are indexed and listed."""

    def __init__(self, folder):
        self._index = folder
        kernels = [write_sample(folder / str(n), shape, EVENTS | _MORE_EVENTS) for n, shape in enumerate(SHAPES)]
        # Parsed and planned once, which would otherwise take most of the time.
        self._traces = [ctf_trace(kernel) for kernel in kernels]
        self._readers = [CtfEvents(trace) for trace in self._traces]
        self.seeds = [
            bytes([number]) + _NEXT_FILE.join(file.read_bytes() for file in trace.files)
            for number, trace in enumerate(self._traces)
        ]

    def __call__(self, data):
        number = data[0] % len(SHAPES) if data else 0
        for file, content in zip(self._traces[number].files, data[1:].partition(_NEXT_FILE)[::2], strict=True):
            file.write_bytes(content)
        try:
            build_index(CtfSession(self._traces[number], "native"), self._index, jobs=1)
        except TraceError:
            return
        trace = Trace("fuzzed", load_index(self._index), lambda: self._readers[number], [])
        read_all(trace)


class Metadata:
    """The bytes are metadata. What they declare is planned, and run over good streams."""

    def __init__(self, folder, language):
        self._kernel = write_sample(folder, Shape(language, packet_bytes=512))
        plain = (self._kernel / "metadata").read_bytes()
        if language == "ctf2":
            self.seeds = [plain, plain + _MORE_CTF2]
        else:
            packets = write_sample(folder / ".packets", Shape("packets")) / "metadata"
            self.seeds = [plain, plain + _MORE_TSDL, packets.read_bytes()]

    def __call__(self, data):
        (self._kernel / "metadata").write_bytes(data)
        with suppress(TraceError):
            trace = ctf_trace(self._kernel)
            reader, log = CtfEvents(trace), StreamLog()
            for stream in CtfSource(trace).streams:
                list(stream.batches(log))
            for piece, seek_point in log.pieces:
                opened = reader.open(piece, seek_point, NOTHING)
                for row in range(piece.count):
                    opened.fields(row)
                search_for(opened, piece.count // 2)


class OneFile:
    """The bytes are a whole file of one format, which is indexed and listed."""

    def __init__(self, folder, format, shapes, more=(), then=()):
        """`then` are further questions for the trace."""
        self._then = then
        self._format, self._file, self._folder = format, folder / "file", folder
        story = losing(busy(3), 1, START + MS, START + 2 * MS)
        for event in story[4::7]:
            event.kernel, event.user = tuple(inside(SLEEP, 0xC1000000)), (0x401234,)
        story += Story().add(600 * MS, 0, "contention_begin", lock_addr=8, flags=2)
        self.seeds = [WRITERS[shape](self._file, story).read_bytes() for shape in shapes]
        self.seeds += (make(self._file, story).read_bytes() for make in more)

    def _derived(self, purpose, fill):
        (folder := self._folder / purpose.split()[0]).mkdir(exist_ok=True)
        fill(folder)
        return folder

    def __call__(self, data):
        self._file.write_bytes(data)
        reading = Reading(self._file, [Part(self._file, [self._file])], "native", self._derived)
        self._format.takes_file(data)
        try:
            build_index(self._format.source(reading), self._folder, jobs=1)
        except TraceError:
            return
        trace = Trace("fuzzed", load_index(self._folder), lambda: self._format.events(reading), [])
        read_all(trace)
        for on_cpu in (False, True):
            flame_graph(trace, trace.whole, (), on_cpu)
        for ask in self._then:
            ask(trace, trace.whole, Criteria())


class Pasted(OneFile):
    """Text in other layouts, and the reports of the latency tracers."""

    def __init__(self, folder):
        super().__init__(folder, TraceText(), [], then=[partial(triage, limit=3)])
        self.seeds = [text.encode() for text in seeds.PASTED]

    def __call__(self, data):
        describe_other_text(data)
        super().__call__(data)


class Notes(OneFile):
    """A perf.data from the recorder. The bytes are also the content of each feature that is compressed."""

    def __init__(self, folder):
        super().__init__(folder, PerfData(), [], seeds.NOTED, then=[file_stats, partial(triage, limit=3)])
        self.seeds += (inflate("zstd", one, 1 << 20) for one in (pack_flight(Flight()), pack_baselines(Baselines())))

    def __call__(self, data):
        read_flight(zstd_packed(data)), read_baselines(zstd_packed(data))
        super().__call__(data)


class UserSpace:
    """The bytes are the streams of an LTTng-UST trace, beside a kernel's."""

    def __init__(self, folder):
        self._folder, self._files = folder, seeds.write_session(folder)
        self.seeds = [_NEXT_FILE.join(file.read_bytes() for file in self._files)]

    def __call__(self, data):
        for file, content in zip(self._files, data.partition(_NEXT_FILE)[::2], strict=True):
            file.write_bytes(content)
        with suppress(TraceError), TemporaryDirectory() as cache:
            trace = open_trace(self._folder, Options(jobs=1, cache_dir=Path(cache)))
            list(span_rows(trace, trace.whole, Criteria(), (Pair("app:begin", "app:end", "request"),)))
            [event.text for event in events(trace, trace.whole, Criteria())]


class Words:
    """The bytes are what is searched for, in a trace of each format. Sifting must keep every event that has it."""

    def __init__(self, folder):
        files = [WRITERS[name](folder / name, busy(2)) for name in ONE_OF_EACH]
        files.append(write_sample(folder / "ctf", SHAPES[0], EVENTS | _MORE_EVENTS))
        traces = [open_trace(file, Options(jobs=1, cache_dir=folder / ".cache")) for file in files]
        self._pieces = [trace.open_piece(number) for trace in traces for number in range(len(trace.pieces))]
        self._texts = [[text_at(piece, row).lower() for row in range(len(piece.events))] for piece in self._pieces]
        self.seeds = [text.encode() for texts in self._texts for text in texts[::5]]

    def __call__(self, data):
        search = Search(data.decode(errors="replace").split("\t"), WORDING)
        for piece, texts in zip(self._pieces, self._texts, strict=True):
            having = {row for row, text in enumerate(texts) if all(word in text for word in search.words)}
            assert having <= set(piece.sift(search).tolist())


def _with_mappings(path, story):
    notes = KERNEL, mapping(100, 0x400000, 1 << 16, "/app", build_id="ab" * 20), forks(7, 100, 1), execs(7, 2)
    shape = replace(STACKED, notes=(*notes, bpf_program(MODULE, 8, "f")), build_ids=[("/app", "cd" * 16)])
    return write_perf(path, story, shape)


def _with_frames(path, story):
    path.write_text(as_text(PERF_FRAMES) + as_text(" => schedule+0x9/0x80\n => /a[+0x1]\n", "<stack trace>"))
    return path


def _with_samples(path, story):
    return write_samples(path, {"tracepoint": {"name": "sched:sched_switch"}}, [(MS, ["_ZN4shop4waitEv", ""])])


def _with_more_text(path, story):
    path.write_text(text_of(story[:9], has_tgid=True) + _MORE_TEXT)
    return path


def _with_clock_options(path, story):
    pack = Machine().pack
    shifts = pack("QIII6q2q", 1, 1, 1, 2, START, START + MS, 5, 9, 1, 1, 0, 0)
    options = [(1, b"0x10\0"), (2, b"CPU: 1\noverrun: 3\n\0"), (12, shifts), (14, pack("IIQ", 3, 1, 0))]
    return write_dat(path, story, DatShape(7, page_size=256, options=options), {"other": story[:2]})


_DAT_SEEDS = [partial(write_dat, shape=replace(shape, page_size=256)) for shape in DAT_SHAPES.values()]
_PERF_SEEDS = [name for name in WRITERS if name.startswith("perf-") and "threads" not in name]
TARGETS = {
    "tracedat": lambda folder: OneFile(folder, TraceDat(), [], [*_DAT_SEEDS, _with_clock_options]),
    "perfdata": lambda folder: OneFile(
        folder, PerfData(), _PERF_SEEDS, [partial(write_perf, shape=PerfShape(is_killed=True)), _with_mappings]
    ),
    "text": lambda folder: OneFile(folder, TraceText(), ["text", "text-latency"], [_with_more_text, _with_frames]),
    "perfetto": lambda folder: OneFile(
        folder,
        PerfettoTrace(),
        [name for name in WRITERS if name.startswith("perfetto")],
        [_with_samples, write_track_events],
    ),
    "pasted": Pasted,
    "notes": Notes,
    "markers": lambda folder: OneFile(folder, TraceText(), [], [seeds.write_markers]),
    "tracks": lambda folder: OneFile(folder, PerfettoTrace(), [], seeds.TRACKED),
    "ust": UserSpace,
    "search": Words,
    "symbols": SymbolFiles,
    "decoder": Decoder,
    "tsdl": lambda folder: Metadata(folder, "tsdl"),
    "ctf2": lambda folder: Metadata(folder, "ctf2"),
}
