"""Threads' labels, a log's second, long lists, and an incident for a ticket."""

import shlex
import subprocess
from html.parser import HTMLParser

import pytest

from analyses import open_trace
from tests.commands.conftest import PROGRAM, TOUR, lttui
from tests.support.ctf_writer import TraceWriter
from tests.support.needs import BUNDLED

__all__ = ["lttui"]
LABELS = ["control-loop 238", "control-loop (238)"]
SECOND = "2026-12-25T19:41:50Z"  # which begins 758 ms into the tour


@pytest.mark.parametrize("label", LABELS)
def test_a_thread_s_label_works_wherever_a_thread_is_named(explore, lttui, label):
    assert [row["tid"] for row in lttui("threads", TOUR, "--thread", label, "--json").rows] == [238]
    ui = explore("tour")
    for pane in "1457":
        (thread,) = ui.press(pane).answer("/", label).app.widgets.pane.terms.criteria.threads
        assert ui.session.trace.tid(thread) == 238
    assert ui.answer("/", f"thread:{label} >1ms").app.widgets.pane.terms.criteria.threads == (thread,)
    assert ui.press("2").answer("/", label).position.track.number == thread


def test_a_label_whose_parts_do_not_belong_together_is_refused(lttui):
    assert "no thread has the name" in lttui("threads", TOUR, "--thread", "logger (238)").error


def test_a_time_from_a_log_selects_its_second_and_the_worst_delay_in_it(explore, lttui):
    found = lttui("triage", TOUR, "--at", SECOND, "--json").json
    assert found["range"]["begin_ns"] // 10**6 == 757 and found["rows"][0]["cause_name"] == "slowdev"
    assert lttui("explain", TOUR, "-t", 238, "--at", SECOND, "--json").rows[0]["cause_name"] == "slowdev"
    assert open_trace(TOUR).explain(238, SECOND).cause_name == "slowdev"
    ui = explore("tour").answer("g", SECOND)
    assert "IRQ 36 slowdev" in ui.line("▸1") and ui.position.mark.begin == found["range"]["begin_ns"]
    assert "slowdev held CPU 1" in explore("tour").press("2").answer("g", SECOND).position.spotlight.title


def test_a_second_that_begins_before_the_trace_counts_and_one_outside_it_does_not(lttui):
    assert lttui("triage", TOUR, "--at", "2026-12-25T19:41:49Z", "--json").rows[0]["comm"] == "frontend"
    assert "outside the trace" in lttui("triage", TOUR, "--at", "2026-12-25T19:41:48Z").error


def test_the_irq_log_has_every_instance_and_sorts(explore, tmp_path):
    with TraceWriter(tmp_path) as trace:
        trace.switch(0, 0, 0, 7)
        for number in range(1, 5001):
            trace.irq(number * 10_000, number * 10_000 + (7000 if number == 4000 else 100), 0, 9)
    ui = explore(tmp_path).press("3", *["tab"] * 5, "end")
    assert "▸50.000000 ms" in ui.text
    assert "▸40.000000 ms" in ui.press("o", "o").text
    assert "rows 1 to 2,000 of 5,000" in ui.app.widgets.pane.as_text()


def test_a_ticket_says_when_where_and_how_to_see_it_again(explore):
    text = explore("tour").app.widgets.pane.as_text()
    for fact in ("2026-12-25T19:41:49.646Z", "lab, Linux 6.1.0-47-amd64", "Critical path:", f"Trace: {TOUR}"):
        assert fact in text
    again = shlex.split(text.rpartition("Again: lttui")[2])
    assert text.splitlines()[0] in subprocess.check_output([*PROGRAM, *again], text=True)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_a_page_loads_nothing_and_names_stay_text(lttui, tmp_path):
    names = {0: b"swapper", 7: b"<script>x&lt;", 8: b"<img src=//a>"}
    with TraceWriter(tmp_path / "<b>") as trace:
        for time, old, new, state in ((0, 0, 8, 0), (90, 8, 7, 1), (91, 7, 0, 1)):
            trace.event(time * 10**6, 0, "sched_switch", names[old], old, 20, state, names[new], new, 20)
            if not time:
                trace.event(10**6, 0, "sched_wakeup", names[7], 7, 20, 0)
    page = Page(lttui("export", tmp_path / "<b>", "--format", "html").out)
    assert page.tags == {"html", "meta", "title", "style", "h1", "h2", "p", "pre", "span", "table", "tr", "td", "div"}
    assert page.attributes == {"lang", "charset", "name", "http-equiv", "content", "class", "style"}
    assert "<script>x&lt; ran 89.0 ms late: <img src=//a> held CPU 0" in page.text


def test_the_chosen_incident_is_saved_as_a_page(explore, tmp_path):
    explore("tour").press("down").press("Y", "ctrl+u").send(*str(tmp_path / "a.html"), "enter").settle()
    assert "<h1>control-loop ran 34.4 ms late" in (tmp_path / "a.html").read_text()


def test_a_report_says_each_warning_once_and_briefly(lttui):
    lossy = lttui("triage", BUNDLED / "lost-events")
    assert (lossy.out + lossy.err).count("25,653 events lost") == 1
    partial = lttui("triage", BUNDLED / "perf-sched")
    assert f"`lttui info {BUNDLED / 'perf-sched'}` says more" in partial.err and "To add them" not in partial.err
    assert "To add them" in lttui("triage", BUNDLED / "perf-sched", "--json").json["warnings"][-1]


def test_rows_can_be_hidden_and_shown_again(explore):
    ui = explore("tour").press("2", "D")
    assert "▸ CPU 0" not in ui.text and "1 hidden" in ui.text
    assert "▸ CPU 0" in ui.press("A").text


def test_a_thread_shows_its_waker_and_whom_it_woke(explore):
    ui = explore("tour", (160, 40)).press("2").answer("/", "database").answer("g", "430ms")
    assert "proxy (242)" in ui.line("waker ") and "this thread woke" not in ui.text
    ui.answer("g", "450ms").press("U")
    assert "database (243) woke frontend (241)" in ui.prose
