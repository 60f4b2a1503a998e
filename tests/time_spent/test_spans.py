"""The application's own events, from LTTng-UST, markers and Perfetto, and the spans that they make."""

import pytest

from analyses import TraceError, open_trace
from tests.support.ctf_metadata import EPOCH_OFFSET_S
from tests.support.ctf_writer import TraceWriter
from tests.support.needs import BUNDLED, trace_path
from tests.support.perfetto_writer import write_track_events
from tests.support.tracepoints import MS, START, busy

ENTRY, EXIT = "lttng_ust_cyg_profile:func_entry", "lttng_ust_cyg_profile:func_exit"
USER_EVENTS = {ENTRY: {"addr": "Q"}, EXIT: {"addr": "Q"}, "app:begin": {"request": "i"}, "app:end": {"request": "i"}}
REQUESTS = "app:begin,app:end,request"
FIRST_SWITCH = (
    "<idle>-0 [000] d... 1.000000: sched_switch: "
    "prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=ui next_pid=7 next_prio=120\n"
)


def user_trace(folder, number=1, hostname="written"):
    environment = {"domain": "ust", "tracer_name": "lttng-ust", "hostname": hostname}
    return TraceWriter(folder, 2, events=USER_EVENTS, environment=environment, uuid=bytes([number] * 16))


@pytest.fixture
def session(tmp_path):
    """Thread 7 begins a request, and waits 30 ms for a CPU that 8 holds. No event of the application names a thread."""
    with TraceWriter(tmp_path, 2) as kernel:
        kernel.switch(0, 0, 0, 7)
        kernel.switch(0, 1, 0, 9)
        kernel.switch(10 * MS, 0, 7, 8, state=0)
        kernel.switch(40 * MS, 0, 8, 7)
        kernel.switch(100 * MS, 0, 7, 0)
    with user_trace(tmp_path / "ust/uid/0") as user:
        user.event(5 * MS, 0, "app:begin", 4711)
        user.event(6 * MS, 0, ENTRY, 0x10)
        user.event(7 * MS, 0, ENTRY, 0x20)
        user.event(8 * MS, 0, EXIT, 0x20)
        user.event(20 * MS, 0, "app:begin", 4712)
        user.event(45 * MS, 0, EXIT, 0x10)
        user.event(50 * MS, 0, "app:end", 4711)
        user.event(22 * MS, 1, "app:end", 4712)
    return tmp_path


def spans(path, **options):
    return [(row.name, row.tid, row.begin_ns / MS, row.duration_ns / MS) for row in open_trace(path).spans(**options)]


def test_an_event_that_names_no_thread_belongs_to_the_one_on_its_cpu(session):
    assert spans(session) == [("0x10", 7, 6, 39), ("0x20", 7, 7, 1)]
    assert (open_trace(session).summary.events, open_trace(session).summary.user_events) == (5, 8)


def test_user_events_are_listed_among_the_kernel_s(session):
    names = [event.name for event in open_trace(session).events("7500us", "41ms")]
    assert names == [EXIT, "sched_switch", "app:begin", "app:end", "sched_switch"]


def test_a_field_pairs_events_across_threads(session):
    assert spans(session, pairs=[REQUESTS], name="app:*") == [
        ("app:begin request=4711", 7, 5, 45),
        ("app:begin request=4712", 8, 20, 2),
    ]


def test_without_a_field_a_pair_is_of_one_thread(session):
    rows = open_trace(session).spans(pairs=["app:begin, app:end"], name="app:*")
    assert [(row.tid, row.duration_ns // MS, row.unfinished) for row in rows] == [(8, 80, True), (7, 45, False)]


def test_a_span_is_explained_as_a_breakdown(lttui, session):
    out = lttui("spans", session, "--pair", REQUESTS).out
    assert "The slowest: app:begin request=4711 took 45.0 ms" in out and "30.0 ms task-8 on the CPU" in out
    found = lttui("spans", session, "--json", "--explain", 2).json
    assert sum(row["duration_ns"] for row in found["breakdown"]) == found["rows"][1]["duration_ns"]


def test_each_trace_of_a_process_has_its_own_clock_offset(session):
    with user_trace(session / "ust/pid/9", 2) as user:
        user.event(1060 * MS, 1, ENTRY, 0x30)
        user.event(1062 * MS, 1, EXIT, 0x30)
    metadata = user.kernel / "metadata"
    metadata.write_text(metadata.read_text().replace(str(EPOCH_OFFSET_S), str(EPOCH_OFFSET_S - 1)))
    assert ("0x30", 9, 60, 2) in spans(session)


@pytest.mark.parametrize(
    ("hostname", "time", "said"), [("other", 60, "another host"), ("written", 900, "another time")]
)
def test_a_user_trace_that_does_not_belong_is_named_and_skipped(session, hostname, time, said):
    with user_trace(session / "stray", 2, hostname) as user:
        user.streams[1]._begin = user.streams[0]._begin = None
        user.event(time * MS, 1, ENTRY, 0x30)
    assert any(said in warning for warning in open_trace(session).warnings)
    assert len(spans(session)) == 2


def test_a_user_trace_opens_alone_with_what_it_can_show(lttui, explore, session):
    result = lttui("spans", session / "ust")
    assert "39.0 ms" in result.out and "cannot say where its time went" in result.out and "vtid" in result.err
    assert "cannot tell" in lttui("triage", session / "ust", "--fail-over", "1ms").err
    ui = explore(session / "ust")
    assert "39.0 ms" in ui.line("▸") and "in 0x10 for 39.0 ms" in ui.press("enter").text
    for key in "34567":
        assert ui.press(key, "enter", "x").app.return_code is None


@pytest.mark.parametrize(
    ("pair", "said"),
    [
        ("app:begin", "is not a pair"),
        ("app:begun,app:end", "did you mean app:begin"),
        (REQUESTS + "s", "it has request"),
    ],
)
def test_a_wrong_pair_is_refused_with_the_remedy(session, pair, said):
    with pytest.raises(TraceError, match=said):
        spans(session, pairs=[pair])


def test_a_trace_without_them_says_what_it_would_read(lttui):
    assert "trace_marker" in lttui("spans", BUNDLED / "quiet").err


def test_the_app_pairs_explains_and_draws_a_span(explore, session):
    ui = explore(session, (100, 30)).press("v").answer("p", REQUESTS)
    assert "request=4711" in ui.line("▸") and "task-8 on the CPU" in ui.text
    assert "0x10" in ui.press("enter").line("spans of task-7")
    assert "in app:begin request=4711 for 45.0 ms" in ui.text
    assert ui.press(".").position.cursor == 6 * MS
    assert "30.0 ms" in ui.press("x").line("task-8 on the CPU")


def test_x_on_a_span_that_was_just_opened_explains_it_and_not_the_one_that_begins_with_it(explore, tmp_path):
    marks = [(1, "B|7|frame"), (1, "B|7|input"), (2, "E|7"), (9, "E|7")]
    lines = (f"ui-7 [000] .... 1.{n:03}000: tracing_mark_write: {mark}\n" for n, mark in marks)
    (path := tmp_path / "trace.txt").write_text(FIRST_SWITCH + "".join(lines))
    ui = explore(path).press("1", "v", "enter", "x")
    assert (ui.position.subject.title, ui.position.subject.span.length) == ("frame", 8 * MS)


def test_markers_nest_and_asynchronous_ones_pair_by_their_cookie(tmp_path):
    marks = ["E", "B|7|draw", "B|7|a|b", "S|7|load|1", "E|7", "hello", "E", "F|7|load|1", "B|7|open", "C|7|depth|3"]
    lines = (f"ui-7 [000] .... 1.{n:03}000: tracing_mark_write: {mark}\n" for n, mark in enumerate(marks, 1))
    (path := tmp_path / "trace.txt").write_text(FIRST_SWITCH + "".join(lines))
    assert spans(path) == [("draw", 7, 2, 5), ("load", 7, 4, 4), ("a|b", 7, 3, 2), ("open", 7, 9, 1)]


def test_track_events_are_read_with_interned_names_and_an_incremental_clock(tmp_path):
    path, first = write_track_events(tmp_path / "trace.pftrace", busy()), min(event.time for event in busy())
    assert spans(path) == [("query", 101, 3 + (START - first) / MS, 2)]
    assert [event.fields["name"] for event in open_trace(path).events(name="track_event:instant")] == ["query"]


def test_a_real_profile_has_a_span_for_each_entry():
    trace = open_trace(trace_path("viz-kernel-and-ust"))
    rows = list(trace.spans())
    assert len(rows) == len(list(trace.events(name=ENTRY)))
    assert {row.comm for row in rows} == {"cat"} and rows[0].name.startswith("cat+0x")


def test_json_that_is_written_a_column_at_a_time_has_every_row_and_type(lttui, tmp_path):
    marks = ["E" if n % 2 else f'B|7|{n % 6} "%s" é' for n in range(401)]
    lines = (f"ui-7 [000] .... 1.{n:06}: tracing_mark_write: {mark}\n" for n, mark in enumerate(marks))
    (path := tmp_path / "trace.txt").write_text(FIRST_SWITCH + "".join(lines))
    whole, row_by_row = lttui("spans", path, "--json"), lttui("spans", path, "--json", "--limit", 1000)
    assert whole.out == row_by_row.out and len(whole.rows) == 201


def test_a_function_that_a_longjmp_left_has_no_span(tmp_path):
    with user_trace(tmp_path) as user:
        for time, (event, address) in enumerate([(ENTRY, 1), (ENTRY, 2), (EXIT, 9), (EXIT, 1), (ENTRY, 2**64 - 1)]):
            user.event(time * MS, 0, event, address)
    rows = open_trace(tmp_path).spans()
    assert [(row.name, row.duration_ns // MS, row.depth) for row in rows] == [("0x1", 3, 0), (hex(2**64 - 1), 0, 0)]
