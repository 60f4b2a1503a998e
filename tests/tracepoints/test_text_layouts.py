"""Events inside a graph, a console's log, a mail, a web page or JSON; and text that is refused by its name."""

import gzip
import html
import quopri
import re

import pytest

from analyses.base.errors import TraceError
from analyses.sources.formats.text.layouts import known
from tests.reading.common import opened
from tests.support.reports import activation, chrome, console, graph, irqsoff, timerlat, wakeup
from tests.support.text_writer import text_of
from tests.support.tracepoints import MS, busy
from tests.tracepoints.common import raw_events, rows, said
from tests.tracepoints.test_text_faults import can_pass, each_line, mailed

STORY = busy(4)
CLEAN = text_of(STORY)
LOGS = [
    *("", "[  912.000123] ", "[  912.000123][ T4242] ", "<0>[  912.000123] ", "0,812,912000123,-;"),
    *(
        "kern  :emerg : [Tue Mar  3 10:00:01 2026] ",
        "2026-03-03T10:00:01,000123+00:00 ",
        "Mar 03 10:00:01 box kernel: ",
    ),
    *("Mar  3 10:00:01 box kernel: [  912.000123] ", "[2026-03-03 10:00:01.123] [  912.000123] ", "> [  912.000123] "),
]


def quoted(text):
    return "Hello, this is what I see:\n\n" + each_line(text, lambda line: [f"> > {line}"]) + "\nAny idea?\n"


LAYOUTS = {
    "graph": graph(STORY),
    "graph with threads and flags": graph(STORY, has_proc=True, has_flags=True),
    "graph in a mail": mailed(graph(STORY), 72),
    "json": chrome(STORY),
    "json with many slices": chrome(STORY, 2000),
    "json in a fence": f"```json\n{chrome(STORY)}\n```\n",
    "graph with CR alone": graph(STORY).replace("\n", "\r"),
    "log after a reset": "U-Boot\0\r\n" + console(STORY),
    "quoted": quoted(CLEAN),
    "quoted and wrapped": quoted(mailed(CLEAN, 76)),
    "quoted-printable": quopri.encodestring(CLEAN.encode()).decode(),
    "entities": html.escape(CLEAN),
    "no-break spaces": CLEAN.replace("  ", " \N{NO-BREAK SPACE}").replace(" [", "\N{NO-BREAK SPACE}["),
    **{f"log {prefix}": console(STORY, prefix) for prefix in LOGS},
}


@pytest.fixture
def read(tmp_path):
    def read(text, pack=bytes):
        (tmp_path / "trace").write_bytes(pack(text.encode()))
        return opened(tmp_path / "trace")

    return read


def events_of(trace):
    return [event for event in raw_events(trace) if not event[2].startswith("funcgraph")]


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_events_and_the_stall_of_the_clean_file(read, name, monkeypatch):
    monkeypatch.setattr(known, "_CHUNK_BYTES", 1001)
    clean = read(CLEAN)
    events, stall = events_of(clean), rows(clean)[0].summary
    trace = read(LAYOUTS[name])
    assert events_of(trace) == events and rows(trace)[0].summary == stall and can_pass(trace)
    assert name.startswith("quoted") or "not understood" not in said(trace)


def test_a_compressed_log_is_found_in_its_folder(read, tmp_path):
    read(console(STORY), gzip.compress)
    assert opened(tmp_path).event_count == len(STORY)


@pytest.mark.parametrize("loss", ["** 12 printk messages dropped **", "d=7 prev_pid=7 prev_prio=120 prev_st"])
def test_what_the_console_dropped_is_a_loss(read, loss):
    assert not can_pass(read(console(STORY, in_the_middle=loss)))


@pytest.mark.parametrize("text", [wakeup(), timerlat(activation(6 * MS, 16 * MS, 17 * MS))])
@pytest.mark.parametrize("pasted", [quoted, lambda text: mailed(text, 72), lambda text: text.replace("\n", "\r\n")])
def test_a_tracers_report_survives_a_mail(read, text, pasted):
    stall = rows(read(text))[0].summary
    assert rows(read(pasted(text)))[0].summary == stall


def test_the_option_verbose_is_read(read):
    def verbose(old):
        name, tid, cpu, us = old.groups()
        return f"{name:>16} {tid:>7} {cpu:>3} 1 00000002 00000007 [0badf00d] {int(us) / 1000:.3f}ms (+0.001ms): "

    text = re.sub(r" *(\w+)-(\d+) +(\d)d\.\.2\. +(\d+)us : ", verbose, wakeup())
    assert "ms (+" in text and rows(read(text))[0].duration_ns == 15 * MS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (graph(STORY, has_time=False), "function_graph.*funcgraph-abstime"),
        (graph(STORY, has_time=False).partition("#\n")[2], "function_graph.*funcgraph-abstime"),
        (re.sub(r"\|   \d\) ", "|  ", graph(STORY)), "function_graph.*funcgraph-cpu"),
        (graph(STORY).replace("sched_", "other_"), "function_graph, with no scheduler events"),
        (irqsoff().partition("# irqsoff")[0], "irqsoff, with no events"),
        ('{"traceEvents": [{"ph": "X"}]}', "JSON.*no kernel events"),
        ("  Task   |   Runtime ms  | Switches | Avg delay ms\n", "perf sched latency.*perf.data"),
        ("          Timer Latency\n  0 00:00:01   |  IRQ Timer Latency (us)\n", "rtla timerlat.*timerlat_trace.txt"),
        ("T: 0 ( 1234) P:80 I:1000 C:  10000 Min:      2 Act:    3 Avg:    3 Max:     812\n", "cyclictest"),
    ],
)
def test_what_cannot_be_analysed_is_refused_by_its_name(read, text, words):
    with pytest.raises(TraceError, match=words):
        read(text)
