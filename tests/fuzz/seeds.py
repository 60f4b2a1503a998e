"""Small files for the fuzzer to start from, beyond those of the writers' own shapes."""

import html
import quopri

from tests.groups.files import write_pod
from tests.support import reports
from tests.support.ctf_writer import TraceWriter
from tests.support.noted import CLOSE, OPENAT, WRITE, Noted
from tests.support.perfdata_writer import PerfShape, switch_record, write_perf
from tests.support.perfetto_writer import write_track_events
from tests.support.reports import activation, gap, line, noise, thread_noise
from tests.support.text_writer import text_of
from tests.support.tracepoints import MS, START, US, busy
from tests.time_spent.test_spans import ENTRY, EXIT, FIRST_SWITCH, user_trace

_STORY = busy(1)
_NOISE = noise(7 * MS, MS, 31, "irq_noise: eth0:30") + noise(6 * MS, 4 * MS, 31, "softirq_noise:   NET_RX:3", MS)
_NOISE += thread_noise(12 * MS, MS, 41) + noise(14 * MS, US, 31, "nmi_noise:")
_WAYS = ["IN", "OUT preempt", "IN", "OUT", "IN", "EXIT"]
_MARKS = ["B|7|draw", "B|7|a|b", "E|7", "S|7|load|1", "C|7|n|3", "I|7|tap", "F|7|load|1", "G|7|t|x|2", "H|7|t|2", "E"]
PASTED = [
    reports.timerlat(activation(6 * MS, thread=12 * MS, between=_NOISE) + reports.sample(20 * MS, MS, 40, "irq")),
    reports.osnoise(_NOISE + gap(6 * MS, 9 * MS, 3) + gap(20 * MS, MS, 0) + line(30 * MS, 31, "100 18 98.18100 18 0")),
    line(0, 40, "#3     inner/outer(us):   12/18000 ts:1.000000001 count:2"),
    reports.wakeup([(2000, 1, 41, "a <-b")]),
    reports.irqsoff(),
    reports.timehist([(MS, 50, 0, 0, 0), (26 * MS, 40, 0, 0.01, 24), (27 * MS, 50, 25, 23, 1)], "R"),
    reports.graph(_STORY[:7], has_proc=True, has_flags=True),
    reports.graph(_STORY[:7]),
    reports.console(_STORY[:7], "Mar  3 10:00:01 box kernel: [  9.000123][ T1] ", messages=2),
    reports.chrome(_STORY[:7]),
    quopri.encodestring(html.escape(text_of(_STORY[:7])).replace("\n", "\n> ").encode()).decode(),
    "  a   7   1 1 00000002 00000007 [0badf00d] 0.001ms (+0.001ms):  7:120:R ==> [001]  50:  9:R valve\n",
    "".join(f"{'a':>16} 7 [001] 1.{n:06}: PERF_RECORD_SWITCH {way}\n" for n, way in enumerate(_WAYS)),
]


def write_markers(path, _story):
    lines = (f"ui-7 [000] .... 1.{n:06}: tracing_mark_write: {mark}\n" for n, mark in enumerate(_MARKS, 1))
    path.write_text(FIRST_SWITCH + "".join(lines))
    return path


def _with_descriptors(path, _story):
    story = Noted()
    story.calls(OPENAT, ret=3, is_noted=(3, "/var/log/app"))
    story.note(4, protocol="tcp", local="10.0.0.1:80", peer="10.0.0.2:5")
    for number, descriptor in (WRITE, 3), (WRITE, 4), (CLOSE, 3):
        story.calls(number, descriptor, ret=9)
    return story.write(path)


def _with_switch_records(path, _story):
    notes = tuple(switch_record(START + n * MS, 1, 200, way) for n, way in enumerate(_WAYS))
    return write_perf(path, _STORY[:7], PerfShape(notes=notes))


NOTED = [lambda path, _: write_pod(path), _with_descriptors, _with_switch_records]
TRACKED = [lambda path, _: write_track_events(path, []), lambda path, _: write_track_events(path, _STORY)]


def write_session(folder):
    """Gives the streams of its user-space trace."""
    with TraceWriter(folder, 2) as kernel:
        kernel.switch(0, 0, 0, 7)
        kernel.switch(100 * MS, 0, 7, 0)
    with user_trace(folder / "ust") as user:
        for number, name in enumerate(["app:begin", ENTRY, ENTRY, EXIT, "app:end", EXIT]):
            user.event(number * MS, number // 4, name, 16)
    return sorted(file for file in user.kernel.iterdir() if file.name != "metadata")
