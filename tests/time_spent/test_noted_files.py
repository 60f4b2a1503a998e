"""The files behind descriptors: from the recorder's notes, and for one call of a long trace."""

import os

import pytest

from analyses import open_trace
from analyses.explain.clues.files import blocked_on
from analyses.model.tables import Status
from tests.reading.common import opened
from tests.support.calling import Caller
from tests.support.noted import CLOSE, CLOSE_RANGE, CONNECT, DUP2, EXECVE, OPENAT, WRITE, Noted
from tests.support.tracepoints import READ

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the syscalls have x86-64's numbers")


def written_to(story, folder):
    return [call.path for call in open_trace(story.write(folder / "a.data")).calls(name="write")]


@pytest.mark.parametrize("change", [(CLOSE, 3), (DUP2, 9, 3), (CLOSE_RANGE, 2, 5), (EXECVE,)])
def test_a_note_holds_between_the_calls_that_change_its_descriptor(tmp_path, change):
    story = Noted()
    for is_noted in (False, True, False):
        story.calls(WRITE, 3)
        if is_noted:
            story.note(3, "/srv/wal")
        story.calls(WRITE, 3)
        story.calls(*change, ret=3 * (change[0] == DUP2))
    assert written_to(story, tmp_path) == ["fd 3", "fd 3", "/srv/wal", "/srv/wal", "fd 3", "fd 3"]
    files = open_trace(tmp_path / "a.data").files()
    assert sorted(row.name for row in files) == ["/srv/wal", "fd 3"]


def test_the_last_notes_name_what_was_opened_or_connected_in_the_trace(tmp_path):
    story = Noted()
    story.calls(OPENAT, ret=3)
    story.calls(WRITE, 3)
    for _ in range(2):
        story.calls(CONNECT, 4)
        story.calls(WRITE, 4)
    story.note(3, "/srv/wal")
    story.note(4, protocol="udp", local="10.0.3.8:999", peer="10.0.3.7:53")
    assert written_to(story, tmp_path) == ["/srv/wal", "socket of worker 100", "10.0.3.7:53"]


def test_threads_share_their_descriptors_though_the_main_one_never_runs(tmp_path):
    story = Noted(101)
    story.note(3, "/srv/wal")
    for tid in (102, 101, 0):
        story.calls(WRITE, 3)
        if tid == 101:
            story.calls(CLOSE, 3)
        story.switch(story.time + 1, 0, tid)
    assert written_to(story, tmp_path) == ["/srv/wal", "/srv/wal", "fd 3"]


def test_a_note_from_the_middle_of_a_change_names_nothing_before_it(tmp_path):
    story = Noted()
    story.calls(WRITE, 3)
    story.calls(DUP2, 9, 3, ret=3, is_noted=(3, "/new"))
    assert written_to(story, tmp_path) == ["fd 3"]


def test_a_note_does_not_reach_across_a_loss(tmp_path):
    story = Noted()
    story.note(3, "/before")
    for is_lost in (False, True):
        story.calls(CLOSE, 9)
        story[-1].lost_before = is_lost
        story.calls(WRITE, 3)
        story.calls(WRITE, 4)
    story.note(4, "/after")
    assert written_to(story, tmp_path) == ["/before", "fd 4", "fd 3", "/after"]


def test_with_io_uring_two_notes_must_agree(tmp_path):
    story = Noted()
    for other in ("/one", "/two"):
        story.calls(WRITE, 3)
        story.calls(WRITE, 4)
        for fd, path in enumerate(["/same", other, "anon_inode:[io_uring]"], 3):
            story.note(fd, path)
    assert written_to(story, tmp_path) == ["/same", "fd 4"] * 2


@pytest.fixture
def no_table_of_syscalls(monkeypatch):
    monkeypatch.delattr("analyses.derived.calls.table.calls_of")


def blocked_on_what(path, tid):
    trace = opened(path)
    thread = trace.threads["tid"].tolist().index(tid)
    spans = trace.thread_spans.rows(thread, 0, trace.whole.end)
    return [blocked_on(trace, thread, begin + 1) for begin in spans["begin"][spans["state"] == Status.UNINTERRUPTIBLE]]


@pytest.mark.usefixtures("no_table_of_syscalls")
def test_one_calls_file_is_found_in_a_little_of_a_long_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("analyses.sources.formats.perfdata.container._LARGEST_PIECE", 4096)
    story = Noted()
    story.note(3, "/srv/wal")
    for _ in range(2):
        for _ in range(1000):
            story.calls(WRITE, 4)
        story.calls(WRITE, 3)
        story.switch(story.time - 900, 0, 0, 2).waking(story.time - 200, 0, 100, 0).switch(story.time - 100, 0, 100)
        story.calls(CLOSE, 3)
    assert blocked_on_what(story.write(tmp_path / "a.data"), 100) == ["/srv/wal", None]


@pytest.mark.usefixtures("no_table_of_syscalls")
def test_it_is_also_found_where_a_parent_opened_it_long_before(tmp_path):
    with Caller(tmp_path) as app:
        app.event(app.passes(), 0, "lttng_statedump_file_descriptor", 100, 4, 0, b"/dumped")
        app.opens("/opened", 3)
        app.forks(101)
        app.runs(101)
        for descriptor in (3, 4):
            for _ in range(10_000):
                app.writes(9)
            app.writes(descriptor, sleeps=1000, state=2)
    assert blocked_on_what(tmp_path, 101) == ["/opened", "/dumped"]


@pytest.mark.parametrize(
    ("note", "told"),
    [
        ({"path": "pipe:[12]"}, None),
        ({"path": "/srv/list of jobs"}, "/srv/list of jobs"),
        ({"protocol": "tcp", "local": "10.0.3.8:999", "peer": "10.0.3.7:53"}, "10.0.3.7:53"),
    ],
)
def test_a_wait_names_only_a_descriptor_that_says_what_is_behind_it(tmp_path, note, told):
    story = Noted()
    story.note(3, **note)
    story.calls(WRITE, 3)
    story.switch(story.time - 900, 0, 0, 2).waking(story.time - 200, 0, 100, 0).switch(story.time - 100, 0, 100)
    assert blocked_on_what(story.write(tmp_path / "a.data"), 100) == [told]


def test_a_note_with_a_damaged_address_leaves_its_socket_without_a_port(tmp_path):
    story = Noted()
    story.note(4, protocol="tcp", local="10.0.0.1:80", peer="10.")
    story.calls(WRITE, 4, ret=9)
    story.calls(READ, 4, ret=9)
    assert open_trace(story.write(tmp_path / "a.data")).triage() == []
