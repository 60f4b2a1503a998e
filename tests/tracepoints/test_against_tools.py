"""lttui lists what trace-cmd, perf and Perfetto's classes list, event by event. The same shows the writers right."""

import re
import statistics
import subprocess
from collections import Counter
from itertools import accumulate

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.sources.formats.perfetto import numbers
from tests.analysis.corpus import expected
from tests.reading.common import opened
from tests.support.needs import program, trace_path
from tests.support.tracedat_writer import DATE, OFFSET, TIME_SHIFT, TSC2NSEC, DatShape, write_dat
from tests.support.tracepoints import MS, START, Machine, busy
from tests.tracepoints.common import DAT_SHAPES, PERF_SHAPES, WRITERS, answers, raw_events

STORY = busy()
_LINE = re.compile(r"\[(\d+)\] +(\d+)\.(\d{9}): +(\S+): *(.*)")
_FIELD = re.compile(r"(?:^| )(\w+)=(.*?)(?= \w+=| ==>| \[|$)")
_PRINTED_OTHERWISE = {"prev_state", "function", "mode", "clockid", "args", "caller", "flags", "ret", "size", "buf"}


def output_of(*command):
    done = subprocess.run([program(command[0]), *map(str, command[1:])], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def report(file, *options):
    return output_of("trace-cmd", "report", *options, "-i", file)


def script(file, *options):
    if file.is_file() and file.read_bytes()[8:16] == (16).to_bytes(8, "little"):  # perf takes a pipe's only from one
        with file.open("rb") as piped:
            command = [program("perf"), "script", "-i", "-", *options]
            return subprocess.run(command, stdin=piped, capture_output=True, check=True).stdout.decode(errors="replace")
    return output_of("perf", "script", "--force", "-i", file, *options)


def assert_same_events(trace, printed):
    """Fields are compared where the tool prints a name and a plain value. Returns how many were."""
    theirs = [
        (int(seconds + fraction), int(cpu), name.rpartition(":")[2], dict(_FIELD.findall(rest)))
        for cpu, seconds, fraction, name, rest in _LINE.findall(printed)
    ]
    ours, compared = raw_events(trace), 0
    for one, other in zip(*(sorted(side, key=lambda event: event[:2]) for side in (ours, theirs)), strict=True):
        assert one[:3] == other[:3]
        for key in one[3].keys() & other[3].keys() - _PRINTED_OTHERWISE:
            value, text = one[3][key], other[3][key]
            assert value == (text if isinstance(value, str) else int(text, 16 if "0x" in text else 10)), (one, other)
            compared += 1
    return compared


def sample(name):
    return trace_path(name) / expected(name)["file"]


@pytest.mark.parametrize("shape", DAT_SHAPES)
def test_trace_cmd_reads_the_writers_files_as_lttui_does(tmp_path, shape):
    file = WRITERS[f"dat-{shape}"](tmp_path / "trace.dat", STORY)
    if "zlib" in shape and "zlib" not in output_of("trace-cmd", "list", "-c"):
        file = write_dat(file, STORY, DatShape(7, "zstd", DAT_SHAPES[shape].machine))
    # On one big-endian file, trace-cmd 3.1 prints something else in about one run of 150.
    printed = statistics.mode(report(file, "-R", "-t") for _ in range(3))
    assert assert_same_events(opened(file), printed) > 2 * len(STORY)


@pytest.mark.parametrize("shape", [name for name in PERF_SHAPES if not name.startswith(("new", "big-32"))])
def test_perf_reads_the_writers_files_as_lttui_does(tmp_path, shape):
    file = WRITERS[f"perf-{shape}"](tmp_path / "perf.data", STORY)
    assert assert_same_events(opened(file), script(file, "--ns", "-G", "-F", "cpu,time,event,trace")) > len(STORY)


def shifts(flags, *samples):
    """The same corrections for two CPUs: times, offsets, scalings and their bits of fraction."""
    pack, columns = Machine().pack, list(zip(*samples, strict=True))
    one_cpu = pack("I", len(samples)) + b"".join(pack(f"{len(samples)}q", *column) for column in columns[:3])
    return pack("QII", 1, flags, 2) + 2 * one_cpu + 2 * pack(f"{len(samples)}q", *columns[3])


@pytest.mark.parametrize(
    "options",
    [
        [(OFFSET, b"0x1000\0"), (OFFSET, b"-70\0")],
        [(TSC2NSEC, Machine().pack("IIQ", 1_500_000_000, 29, 12345))],
        [(TIME_SHIFT, shifts(0, (START, 500, 1, 0)))],
        [(TIME_SHIFT, shifts(1, (START + MS, 900, 1, 0), (START + 30 * MS, -700, 1, 0), (START + 90 * MS, 0, 1, 0)))],
        [(TIME_SHIFT, shifts(0, (START, 5, 3, 1), (START + 900 * MS, 9, 3, 1))), (OFFSET, b"7\0")],
    ],
)
def test_clock_options_give_trace_cmds_times(tmp_path, options):
    file = write_dat(tmp_path / "trace.dat", STORY, DatShape(7, options=options))
    trace = opened(file)
    assert assert_same_events(trace, report(file, "-R", "-t")) and trace.facts.start_clock_ns != START


def test_the_date_option_gives_the_time_of_day_that_trace_cmd_prints(tmp_path):
    file = write_dat(tmp_path / "trace.dat", STORY, DatShape(options=[(DATE, b"0x6651728988000\0")]))
    facts, first = opened(file).facts, _LINE.search(report(file, "-t"))
    assert (facts.start_clock_ns, facts.start_clock_ns + facts.epoch_offset_ns) == (START, int(first[2] + first[3]))


@pytest.mark.parametrize(
    "name",
    [
        *(f"formats/dat-{name}" for name in ("v6-arm32", "v6-arm64", "v6-i686", "v7-zstd-stacks")),
        *(f"tracers/dat-{name}" for name in ("v6", "v7", "instance", "lost")),
    ],
)
def test_a_real_trace_dat_is_listed_as_trace_cmd_does(name):
    assert assert_same_events(opened(sample(name)), report(sample(name), "-R", "-t")) > 1000


@pytest.mark.parametrize(
    "name", ["formats/perf-pipe", *(f"tracers/perf-{n}" for n in ("sched", "zstd", "overwrite", "piped"))]
)
def test_a_real_perf_data_is_listed_as_perf_does(name):
    printed = script(sample(name), "--ns", "-G", "-F", "cpu,time,event,trace")
    assert assert_same_events(opened(sample(name)), printed) > 1000


@pytest.mark.parametrize("name", ["formats/perfetto-arm64-compact", "formats/perfetto-x86-callstacks"])
def test_a_real_perfetto_trace_is_listed_as_its_classes_do(name):
    theirs = Counter()
    for bundle in (packet.ftrace_events for packet in protos.Trace.FromString(sample(name).read_bytes()).packet):
        for event in bundle.event:
            kind = event.WhichOneof("event")
            pid = getattr(getattr(event, kind), "next_pid" if kind == "sched_switch" else "pid", None)
            theirs[
                event.timestamp,
                bundle.cpu,
                event.generic.event_name or kind,
                pid if kind.startswith("sched_") else None,
            ] += 1
        compact = bundle.compact_sched
        columns = {
            "switch": (compact.switch_timestamp, compact.switch_next_pid),
            "waking": (compact.waking_timestamp, compact.waking_pid),
        }
        for kind, (deltas, pids) in columns.items():
            theirs.update(
                (time, bundle.cpu, f"sched_{kind}", pid) for time, pid in zip(accumulate(deltas), pids, strict=True)
            )
    ours = Counter(
        (time, cpu, kind, fields.get("next_pid", fields.get("pid")) if kind.startswith("sched_") else None)
        for time, cpu, kind, fields in raw_events(opened(sample(name)))
    )
    assert ours == theirs


def test_the_compiled_field_numbers_are_perfettos():
    messages = {
        numbers.InPacket: protos.TracePacket,
        numbers.InBundle: protos.FtraceEventBundle,
        numbers.InDescriptor: protos.FtraceEventBundle.GenericEventDescriptor,
        numbers.InEvent: protos.FtraceEvent,
        numbers.InCompact: protos.FtraceEventBundle.CompactSched,
        numbers.InSwitch: protos.SchedSwitchFtraceEvent,
        numbers.InWaking: protos.SchedWakingFtraceEvent,
        numbers.InGeneric: protos.GenericFtraceEvent,
        numbers.InGenericField: protos.GenericFtraceEvent.Field,
    }
    for ours, theirs in messages.items():
        assert {field: theirs.DESCRIPTOR.fields_by_name[field.name.lower()].number for field in ours} == {
            n: n for n in ours
        }


@pytest.mark.parametrize("options", ["-t", "-t -l", "-t -R", "-t -N", "-t --ts-diff"])
def test_what_trace_cmd_prints_gives_the_answers_of_its_file(tmp_path, options):
    file = sample("tracers/dat-instance")
    (tmp_path / "report").write_text(report(file, *options.split()))
    text = opened(tmp_path / "report")
    assert answers(text)[:4] == answers(opened(file))[:4] and text.facts.warnings == []
    assert answers(text)[5][0] == answers(opened(file))[5][0]


@pytest.mark.parametrize("options", ["--ns", "--ns -G --header", "--ns -G -F +pid"])
@pytest.mark.parametrize("name", ["fsync-behind", "mmap-lock"])
def test_what_perf_script_prints_gives_the_stall_of_its_file(tmp_path, name, options):
    file = trace_path(f"stalls/{name}") / "perf.data"
    symbols = "--kallsyms", file.with_name("kallsyms"), "--symfs", file.with_name("symfs")
    (tmp_path / "script").write_text(script(file, *options.split(), *symbols))
    text, binary = opened(tmp_path / "script"), opened(file)
    assert answers(text)[:3] == answers(binary)[:3] and text.facts.warnings == []
    (ours, *place), (summary, *wanted) = answers(text)[5][0], answers(binary)[5][0]
    without_code = re.sub(r" under \w+|, mostly in \w+", "", summary)  # -G hides the call chains
    assert (ours, place) == (without_code if "-G" in options else summary, wanted)
