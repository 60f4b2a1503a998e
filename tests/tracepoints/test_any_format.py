"""One story, written in every shape of every format, gives one answer."""

import bz2
import gzip
import lzma
import tarfile

import pytest

import analyses
from analyses.base.errors import SeveralTracesError, TraceError
from analyses.model.tables import Flag, Status
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.sched.processes import thread_groups
from analyses.queries.sched.threads import find_threads, thread_stats
from analyses.queries.summary import summarize
from analyses.sources.formats.bounded import zstd
from analyses.sources.formats.tracepoints import container
from tests.reading.common import lttui, opened, refusal
from tests.support.tracepoints import FUTEX, HARD_IRQ, MS, START, US, Story, busy
from tests.tracepoints.common import ONE_OF_EACH, WRITERS, answers, losing, raw_events, rows, said

STORY = busy()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    return answers(opened(WRITERS["dat-v6"](folder / "trace", STORY), cache_dir=folder / "cache"))


def test_the_story_is_told_as_it_was_written(expected):
    count, start, _, threads, irqs, told, anomalies = expected
    assert (count, start, irqs, anomalies) == (len(STORY), START, [("eth0 rx", 120, 360 * US)], {})
    assert [thread[:3] for thread in threads] == [
        (100, "worker 100", 60),
        (101, "worker 101", 60),
        (999, "worker 999", 1),
    ]
    assert told[0][0] == "worker 100 ran 30.0 ms late: worker 999 held CPU 0 for 30.0 ms (99%), while CPU 1 was idle"


@pytest.mark.parametrize("shape", WRITERS)
def test_every_shape_gives_the_same_answers(tmp_path, shape, expected):
    trace = opened(WRITERS[shape](tmp_path / "any name", STORY))
    assert answers(trace) == expected
    assert [event[:3] for event in raw_events(trace)] == [(e.time, e.cpu, e.name) for e in STORY]
    assert {trace.syscall_name(mode) for mode in range(2, trace.mode_count)} == {"read", "futex", "epoll_wait"}
    assert (summarize(trace).lost_events, trace.facts.losses) == (0, [])
    assert said(trace) == "" or shape.startswith("text") or "no data" in said(trace)


@pytest.mark.parametrize(
    "shape", [name for name in WRITERS if not name.startswith(("text", "perfetto-c", "perfetto-zl"))]
)
def test_every_field_is_listed(tmp_path, shape):
    assert [event[3] for event in raw_events(opened(WRITERS[shape](tmp_path / "t", STORY)))] == [
        e.fields for e in STORY
    ]


@pytest.mark.parametrize(
    "shape", ["dat-v6", "dat-v7-zstd", "perf-file", "perf-rounds", "perf-overwrite", "text", "perfetto"]
)
def test_small_pieces_change_nothing(tmp_path, shape, expected, monkeypatch):
    walk = container.Container.walk
    monkeypatch.setattr(container.Container, "walk", lambda self, whole, size, locator: walk(self, whole, 700, locator))
    trace = opened(WRITERS[shape](tmp_path / "t", STORY))
    assert answers(trace) == expected and (len(trace.pieces) > 10 or shape == "dat-v7-zstd")
    assert [event[:3] for event in raw_events(trace)] == [(e.time, e.cpu, e.name) for e in STORY]


@pytest.mark.parametrize("shape", [*ONE_OF_EACH, "dat-v6-big-32", "dat-v7-zstd", "perf-overwrite", "perf-pipe-zstd"])
def test_a_loss_is_counted_and_leaves_just_its_window_unknown(tmp_path, shape):
    story = losing(STORY, 1, START + 20 * MS, START + 30 * MS + 100 * US)
    trace = opened(WRITERS[shape](tmp_path / "t", story))
    (loss,) = trace.facts.losses
    assert (loss.cpu, loss.begin_ns, loss.end_ns) == (1, 19 * MS + 231 * US, 30 * MS + 230 * US)
    assert summarize(trace).lost_events == (None if shape == "perfetto" else 86)
    (worker,) = find_threads(trace, "101")
    assert [trace.thread_spans.at(worker, time).state for time in (25 * MS, loss.end_ns)] == [
        Status.UNKNOWN,
        Status.RUNNING,
    ]
    assert "cannot be sure" in said(trace) and not answers(trace)[-1]


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_the_flags_tell_an_interrupt_from_the_thread_that_it_landed_on(tmp_path, shape):
    story = Story().switch(0, 0, 5).switch(0, 1, 6).switch(MS, 0, 0, state=2).waking(50 * MS, 1, 5, 0, HARD_IRQ)
    story.switch(50 * MS + US, 0, 5).switch(60 * MS, 0, 0, state=2).waking(99 * MS, 1, 5, 0).switch(99 * MS + US, 0, 5)
    story.switch(99 * MS + 100 * US, 0, 0)  # it also rests, so those two waits are no driver's rest
    story.waking(99 * MS + 500 * US, 0, 5, 0, HARD_IRQ).switch(99 * MS + 501 * US, 0, 5)
    trace = opened(WRITERS[shape](tmp_path / "t", story.switch(100 * MS, 1, 0).told()))
    by_interrupt, by_thread = sorted(rows(trace), key=lambda row: row.begin_ns)
    assert by_interrupt.cause_kind != "thread" and "guess" not in by_thread.summary
    assert (by_thread.cause_kind, by_thread.cause_name) == ("thread", "worker 6")


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_a_mutex_is_known_by_its_futex_call_and_a_kernel_lock_by_its_events(tmp_path, shape):
    story = Story().switch(0, 0, 5).call(MS, 0, FUTEX, 0x1000, 0x80, 2).switch(MS, 0, 6)
    story.add(2 * MS, 0, "contention_begin", lock_addr=64, flags=2).add(
        2 * MS, 0, "contention_begin", lock_addr=8, flags=1
    )
    story.add(2 * MS, 0, "contention_end", lock_addr=8, ret=0).switch(3 * MS, 0, 7, state=2)
    story.add(4 * MS, 0, "sys_exit", id=0, ret=0).call(4 * MS, 0, 232).switch(4 * MS, 0, 8).call(5 * MS, 0, 7).switch(
        5 * MS, 0, 0
    )
    trace = opened(WRITERS[shape](tmp_path / "t", story.switch(9 * MS, 0, 9).told()))
    flags = [trace.thread_spans.at(*find_threads(trace, tid), 8 * MS).flags for tid in "567"]
    assert flags == [Flag.LOCK, Flag.KERNEL_LOCK, 0]


@pytest.mark.parametrize("shape", ["dat-v6", "dat-v7", "perf-file", "perfetto"])
def test_a_thread_that_never_leaves_its_cpu_is_known_from_its_events_and_named_by_the_file(tmp_path, shape):
    spinning = Story()
    spinning.running[2] = 4242
    spinning.waking(0, 2, 100, 0).waking(STORY[-1].time - START, 2, 101, 1)
    trace = opened(WRITERS[shape](tmp_path / "t", sorted([*STORY, *spinning], key=lambda event: event.time)))
    (row,) = (row for row in thread_stats(trace, trace.whole) if row.tid == 4242)
    assert (row.comm, row.running_ns) == ("spinner", trace.whole.length)


@pytest.mark.parametrize("shape", ["perf-file", "text-tgid", "perfetto-compact"])
def test_threads_are_grouped_into_processes_where_the_file_tells(tmp_path, shape):
    trace = opened(WRITERS[shape](tmp_path / "t", STORY))
    assert {row.tid: row.pid for row in thread_stats(trace, trace.whole) if row.tid < 999} == {100: 100, 101: 100}


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_the_events_of_a_thread_include_those_that_name_it(tmp_path, shape):
    trace = opened(WRITERS[shape](tmp_path / "t", STORY))
    chosen = Criteria(names=("*sched_waking",), threads=tuple(find_threads(trace, "101")))
    assert [event.fields["pid"] for event in events(trace, trace.whole, chosen)] == [101] * 60


@pytest.mark.parametrize("shape", ONE_OF_EACH)
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstd.compress, bz2.compress])
def test_a_compressed_file_is_told_by_its_content_also_in_a_folder(tmp_path, shape, compress, expected):
    (file := tmp_path / "ticket/attachment").parent.mkdir()
    file.write_bytes(compress(WRITERS[shape](tmp_path / "plain", STORY).read_bytes()))
    assert answers(opened(file)) == answers(opened(file.parent)) == expected
    assert len(raw_events(opened(file))) == len(STORY)


def test_several_files_are_a_choice_also_in_an_archive(tmp_path, expected):
    (tmp_path / "ticket").mkdir()
    with tarfile.open(tmp_path / "ticket.tgz", "w:gz") as archive:
        for shape in ("text", "perf-threads"):
            archive.add(WRITERS[shape](tmp_path / "ticket" / shape, STORY), shape)
    for path in (tmp_path / "ticket", tmp_path / "ticket.tgz"):
        with pytest.raises(SeveralTracesError) as error:
            opened(path)
        assert sorted(error.value.choices) == [(path / "perf-threads", "perf.data"), (path / "text", "text")]
        assert answers(opened(path / "perf-threads")) == expected


@pytest.mark.parametrize("shape", [*ONE_OF_EACH, "perf-pipe-zstd"])
def test_a_trace_can_be_piped_in_and_nothing_is_kept(tmp_path, shape, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    content = gzip.compress(WRITERS[shape](tmp_path / "t", STORY).read_bytes())
    done = lttui("triage", "-", "--cache-dir", scratch, input=content)
    assert done.stdout.startswith("stdin: ") and "1. worker 100 ran 30.0 ms late" in done.stdout
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("shape", "kind", "advice"),
    [
        ("dat-v7", "a trace.dat", "trace-cmd record -e sched"),
        ("perf-file", "a perf recording", "perf sched record"),
        ("text", "a trace in text", "lttui recipe"),
        ("perfetto", "a Perfetto trace", "sched/sched_switch"),
    ],
)
def test_a_file_with_no_scheduler_events_says_what_it_is_and_what_to_record(tmp_path, shape, kind, advice):
    file = WRITERS[shape](tmp_path / "t", [event for event in STORY if event.name == "sys_exit"])
    message = refusal(lttui("triage", file))
    assert f"{file} is {kind} with no scheduler events, only " in message and advice in message


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"", "empty"),
        (b"\x7fELF\2\1\1\0", "a program"),
        (b'{"traceEvents": []}', "JSON"),
        (b"\n\nDear all,\nsched_switch: it is slow\n", "text with no events"),
        (b"\n" + b"\n".join([b"0123456789"] * 9), "text with no events"),
        ("# tracer: nop\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"hello", mtime=0), "text with no events"),
        (b"\x1f\x8b\x08" + b"\xff" * 30, "cannot be unpacked"),
        (bytes(range(256)), "binary data"),
    ],
)
def test_any_other_file_is_named_for_what_it_is(tmp_path, content, what):
    (tmp_path / "perf.data").write_bytes(content)
    with pytest.raises(TraceError, match=f"perf.data is .*{what}.*lttui recipe"):
        opened(tmp_path / "perf.data")


def test_bt2_is_not_offered_a_file_that_is_no_ctf(tmp_path):
    with pytest.raises(TraceError, match="leave out --reader bt2"):
        opened(WRITERS["text"](tmp_path / "t", STORY), reader="bt2")


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_a_file_that_has_changed_is_noticed_when_its_events_are_listed(tmp_path, shape):
    file = WRITERS[shape](tmp_path / "t", STORY)
    trace = analyses.open_trace(file)
    assert len(list(trace.events())) == len(STORY)
    WRITERS[shape](file, STORY[:100])
    with pytest.raises(TraceError, match="has changed"):
        list(trace.events())


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_a_kernel_thread_is_filed_as_one_with_no_state_dump(tmp_path, shape):
    trace = opened(WRITERS[shape](tmp_path / "t", busy(names={999: "kworker/0:1"})))
    assert thread_groups(trace).kernel == find_threads(trace, "999")
