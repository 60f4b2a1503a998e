"""Each format's stacks arrive whole, and at the right switch."""

import subprocess
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.stacks.tallies import StackRow, stack_row, tallies
from analyses.sources.formats.ctf.bt2_reader import find_python
from analyses.sources.formats.text import container
from analyses.sources.tracers.known import LTTNG
from analyses.symbols.frame import names_of
from tests.analysis.corpus import STALLS, expected
from tests.analysis.recordings.test_corpus_stalls import foreground
from tests.reading.common import opened
from tests.stacks.common import KERNEL, SLEEP, STACKED, inside, kallsyms, off_cpu, only_stack, perf_data, sleeps
from tests.support.ctf_writer import EVENTS, TraceWriter
from tests.support.needs import missing, program, trace_path
from tests.support.perfdata_writer import READ
from tests.support.perfetto_writer import packets
from tests.support.text_writer import line_of
from tests.support.tracedat_writer import DatShape, write_dat
from tests.support.tracepoints import MS, START, US, Machine

TWICE = sleeps((inside(SLEEP), [0x401234]), (inside(SLEEP), [0x401234]))


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"is_pipe": True},
        {"compression": 81},
        {"machine": Machine(True)},
        {"sample_type": STACKED.sample_type | READ},
    ],
)
def test_perfs_call_chains(tmp_path, shape):
    (tmp_path / "kallsyms").write_text(kallsyms())
    trace = opened(perf_data(tmp_path, TWICE, KERNEL, **shape))
    assert off_cpu(trace) == [StackRow("worker 100", [*SLEEP, "0x401234"], 2, 16 * MS)]


@pytest.mark.parametrize("shape", [DatShape(), DatShape(7, "zstd"), DatShape(machine=Machine(True, 4))])
def test_ftraces_stack_events_and_its_own_symbols(tmp_path, shape):
    text, digits = (0xC1000000, 8) if shape.machine.long_size == 4 else (0xFFFFFFFF81000000, 16)
    symbols = kallsyms(text, text + (1 << 24), digits=digits).encode()
    story = sleeps((inside(SLEEP, text), [0x401234, 0x405678]))
    story[2].kernel = tuple(inside(["hrtimer_wakeup"], text))  # of the wake-up, which is no switch
    trace = opened(write_dat(tmp_path / "trace.dat", story, replace(shape, kallsyms=symbols)))
    assert off_cpu(trace) == [StackRow("worker 100", [*SLEEP, "0x401234", "0x405678"], 1, 8 * MS)]


def as_text(frames, stack_event=None):
    """TWICE, with these lines after each switch that has a stack."""
    lines = []
    for event in TWICE:
        lines.append(line_of(event))
        if event.kernel:
            header = f"{line_of(event).partition(': sched_switch')[0]}: {stack_event}\n" if stack_event else ""
            lines.append(header + frames)
    return "".join(lines)


PERF_FRAMES = """\
\tffffffff81000109 __schedule+0x9 ([kernel.kallsyms])
\tffffffffc0100049 submit+0x9 (/lib/modules/6.1.0/my-disk.ko)
\t           8612b [unknown] (/usr/lib/libc.so.6)
\t            1234 shop::Cart::operator()+0x10 (inlined)
\t            1234 std::function<void (int)>::call+0x10 (/opt/my app (deleted))

"""
FROM_PERF = ["__schedule", "submit", "libc.so.6+0x8612b", "shop::Cart::operator()", "std::function<void (int)>::call"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (as_text(PERF_FRAMES), FROM_PERF),
        (as_text(PERF_FRAMES).replace("\n", "\r\n"), FROM_PERF),
        (as_text(PERF_FRAMES).replace("\n", "\n\n").expandtabs(), FROM_PERF),
        (as_text(PERF_FRAMES.replace("submit", "\x1b[31msubmit\x1b[0m")), FROM_PERF),
        (as_text(" => __schedule\n => submit [my_disk]\n", "<stack trace>"), ["__schedule", "submit"]),
        (as_text(" => __schedule+0x9/0x80 <ffffffff81000109>\n => 0\n", "<stack trace>"), ["__schedule"]),
        (as_text("=> __schedule (ffffffff81000109)\n", "kernel_stack: <stack trace >"), ["__schedule"]),
        (
            as_text(" => /bin/app[+0x12]\n =>  <00007f0000001234>\n", "<user stack trace>"),
            ["app+0x12", "0x7f0000001234"],
        ),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("piece_bytes", [100, 1 << 20])
def test_stacks_in_text(tmp_path, monkeypatch, text, wanted, piece_bytes):
    monkeypatch.setattr(container, "_PIECE_BYTES", piece_bytes)
    (tmp_path / "trace.txt").write_text(text, newline="")
    trace = opened(tmp_path / "trace.txt")
    assert off_cpu(trace) == [StackRow("worker 100", wanted, 2, 16 * MS)]
    assert trace.facts.warnings == []


def write_samples(path, timebase, samples):
    """Each sample is a time, and the functions of its stack. Their clock is 5 s behind ftrace's."""
    trace = packets(TWICE)
    trace.packet[0].clock_snapshot.clocks.add(clock_id=protos.BUILTIN_CLOCK_MONOTONIC_RAW, timestamp=START - 5000 * MS)
    for time, names in samples:  # each numbers its frames afresh
        packet = trace.packet.add(trusted_packet_sequence_id=7, sequence_flags=1, timestamp=START - 5000 * MS + time)
        packet.trace_packet_defaults.timestamp_clock_id = protos.BUILTIN_CLOCK_MONOTONIC_RAW
        packet.trace_packet_defaults.perf_sample_defaults.timebase.MergeFrom(protos.PerfEvents.Timebase(**timebase))
        data = packet.interned_data
        data.mapping_paths.add(iid=1, str=b"libapp.so")
        data.mappings.add(iid=1, path_string_ids=[1])
        for number, name in enumerate(reversed(names), 1):
            data.function_names.add(iid=number, str=name.encode())
            data.frames.add(iid=number, function_name_id=number, mapping_id=1, rel_pc=0x1A2B)
        data.callstacks.add(iid=1, frame_ids=range(1, len(names) + 1))
        packet.perf_sample.MergeFrom(protos.PerfSample(cpu=0, pid=100, tid=100, callstack_iid=1))
    path.write_bytes(trace.SerializeToString())
    return path


def test_perfettos_samples_of_switches_may_come_just_before_or_after(tmp_path):
    samples = [(1 * MS - 20 * US, ["_ZN4shop4waitEv", ""]), (11 * MS + 20 * US, ["later"]), (15 * MS, ["too_late"])]
    trace = opened(write_samples(tmp_path / "trace", {"tracepoint": {"name": "sched:sched_switch"}}, samples))
    assert sorted(row.stack for row in off_cpu(trace)) == [["later"], ["shop::wait", "libapp.so+0x1a2b"]]


def test_perfettos_cpu_samples(tmp_path):
    trace = opened(write_samples(tmp_path / "trace", {"frequency": 2000}, [(100 * US, ["spin"]), (600 * US, ["spin"])]))
    assert list(map(stack_row, tallies(trace, trace.whole, on_cpu=True))) == [StackRow("worker 100", ["spin"], 2, MS)]
    assert off_cpu(trace) == []


@pytest.mark.parametrize("name", ["contexts", "ctf2-contexts"])
def test_lttngs_stacks_are_those_of_its_switches(recorded, name):
    trace = recorded(name)
    switches = events(trace, trace.whole, Criteria(names=("sched_switch",)))
    told = {(e.fields["prev_tid"], e.place.time): list(map(hex, e.context["callstack_kernel"])) for e in switches}
    found = tallies(trace, trace.whole)
    assert len(found) > 30
    for tally in found:
        assert names_of(tally.stack) == told[trace.tid(tally.longest.thread), tally.longest.begin]


def test_bt2_gives_the_same_stacks(recorded):
    assert find_python() or missing("a Python with bt2")
    assert off_cpu(opened(trace_path("contexts"), reader="bt2")) == off_cpu(recorded("contexts"))


def test_a_stack_of_both_sides_has_the_kernel_first_whichever_came_first(tmp_path, monkeypatch):
    in_payload = {name.removeprefix("context."): form for name, form in LTTNG.stack_fields.items()}
    monkeypatch.setattr(type(LTTNG), "stack_fields", in_payload)  # the writer has no contexts
    stack = {"_callstack_user_length": "B", "callstack_user": "Q[_callstack_user_length]"}
    stack |= {"_callstack_kernel_length": "B", "callstack_kernel": "Q[_callstack_kernel_length]"}
    with TraceWriter(tmp_path, events={"sched_switch": stack | EVENTS["sched_switch"]}) as writer:
        writer.event(0, 0, "sched_switch", 2, [1, 2], 2, [7, 8], b"worker", 100, 20, 1, b"other", 101, 20)
        writer.event(MS, 0, "sched_switch", 0, [], 0, [], b"other", 101, 20, 1, b"worker", 100, 20)
    assert only_stack(opened(tmp_path)) == ["0x7", "0x8", "0x1", "0x2"]


def test_a_guests_frames_are_left_out(tmp_path):
    guests_kernel, kernel, guests_user = (2**64 - offset for offset in (2176, 128, 640))
    story = sleeps(([guests_kernel, 9, kernel, 7, guests_user, 12345], []))
    assert only_stack(opened(perf_data(tmp_path, story))) == ["0x7"]


def test_past_the_limit_later_stacks_are_left_out_and_a_warning_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("analyses.model.stacks.Limit", SimpleNamespace(STACK_FRAMES=6))
    trace = opened(perf_data(tmp_path, sleeps((inside(SLEEP), []), (inside(SLEEP[:2]), []))))
    assert len(only_stack(trace)) == 4 and "more different stacks" in trace.facts.warnings[0]


@pytest.mark.parametrize("name", STALLS)
def test_a_stalls_row_has_its_functions_and_every_name_is_perfs(name):
    folder = trace_path(f"stalls/{name}")
    trace = opened(folder / "perf.data")
    row = foreground(trace)[0]
    in_row = {function for holder in (row, *row.causes) for function in holder.stack or ()}
    assert in_row >= set(expected(f"stalls/{name}")["stalls"][0].get("functions", ()))

    command = [program("perf"), "script", "-f", "--no-inline", "-F", "ip,sym,event", "-i", folder / "perf.data"]
    command += ["--kallsyms", folder / "kallsyms", "--symfs", folder / "symfs"]
    theirs = defaultdict(set)
    for block in subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n"):
        frames = [line.split(None, 1) for line in block.splitlines() if line.startswith("\t")]
        names = tuple(function for address, function in frames if address != "0")
        theirs[len(names)].add(names)
    ours = [names_of(tally.stack) for on_cpu in (False, True) for tally in tallies(trace, trace.whole, on_cpu=on_cpu)]
    assert len(ours) > 100
    for stack in ours:
        assert any(all(b in (a, "[unknown]") for a, b in zip(stack, t, strict=True)) for t in theirs[len(stack)]), stack
