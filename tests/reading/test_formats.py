"""A format is one object in one list. A toy format shows that nothing else need know of it."""

import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import analyses
from analyses.base.errors import SeveralTracesError
from analyses.base.names import Names
from analyses.model.cgroups.log import GroupLog
from analyses.model.code import Code
from analyses.model.recording import Family, Recording
from analyses.model.records import Kind, Listed, Missing, Switch
from analyses.model.stacks import Stacks
from analyses.sources.formats.format import Format
from analyses.sources.formats.known import FORMATS
from analyses.sources.formats.listing import NO_RULE, Piece
from analyses.sources.formats.source import StreamLog, marks
from tests.reading.common import opened, write_busy
from tests.support.needs import ROOT

# Each line is a switch on CPU 0: its time, the thread that leaves, and the one that comes.
TOY = "#toy\n1000 0 7\n1400 7 8\n1500 8 0\n2000 0 7\n"


def toy_lines(reading):
    (part,) = reading.parts
    return [tuple(map(int, line.split())) for line in part.path.read_text().splitlines()[1:]]


class ToySource:
    identity, reader, epoch_offset_ns, size = "", "native", 0, 1
    recording = Recording(tracer="toy", families=(Family.SWITCHES,))
    cpus, needs_scout = (0,), True

    def __init__(self, lines):
        self.names, self.warnings, self.streams, self._lines = Names(), [], [self], lines
        self.stacks, self.code, self.groups = Stacks(), Code(), GroupLog()

    def user_log(self, first_time, last_time):
        return StreamLog()

    def complete_groups(self, logs):
        pass

    def batches(self, log):
        begin, end = self._lines[0][0], self._lines[-1][0]
        yield marks(Kind.COVERAGE_BEGIN, begin, self.cpus)
        for number, (time, leaves, comes) in enumerate(self._lines):
            log.pieces.append((Piece(time, time, 1), [number]))
            log.counts += Counter(["switch"])
            batch = marks(Kind.SWITCH, time, self.cpus)
            for column, value in {"prev_tid": leaves, "next_tid": comes, "prev_state": 1}.items():
                batch[:, Switch.columns.index(column)] = value
            yield batch
        log.coverage.append((0, begin, end))
        yield marks(Kind.COVERAGE_END, end, self.cpus)


class ToyEvents:
    def __init__(self, lines):
        self._lines = lines

    def open(self, piece, seek_point, projection):
        time, leaves, comes = self._lines[seek_point[0]]
        return SimpleNamespace(
            events=np.array([(time, NO_RULE, 0, 0, 0, leaves, comes, *[Missing.VALUE] * 5)], Listed.dtype),
            name=lambda class_id: "switch",
            fields=lambda row: ({}, {"leaves": leaves, "comes": comes}),
        )


class Toy(Format):
    name = "toy"

    def takes_file(self, start):
        return start.startswith(b"#toy\n")

    def source(self, reading):
        return ToySource(toy_lines(reading))

    def events(self, reading):
        return ToyEvents(toy_lines(reading))


@pytest.fixture
def toy(tmp_path):
    (file := tmp_path / "ticket/any name").parent.mkdir()
    file.write_text(TOY)
    FORMATS.append(Toy())
    yield file
    FORMATS.pop()


WAYS = {
    "file": lambda file: file,
    "folder": lambda file: file.parent,
    "archive": lambda file: shutil.make_archive(file.parent, "zip", file.parent),
    "file in an archive": lambda file: f"{shutil.make_archive(file.parent, 'gztar', file.parent)}/{file.name}",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_new_format_is_found_indexed_and_listed(toy, way):
    path = WAYS[way](toy)
    for _first_and_cached in range(2):
        trace = analyses.open_trace(path)
        assert (trace.summary.tracer, trace.summary.events, trace.summary.duration_ns) == ("toy", 4, 1000)
        assert [trace.state_at(time)[0].tid for time in (200, 450, 700)] == [7, 8, 0]
        assert [(event.time_ns, event.text) for event in trace.events(400, 600)] == [
            (400, "leaves=7 comes=8"),
            (500, "leaves=8 comes=0"),
        ]


def test_two_files_of_one_format_are_a_choice(toy):
    other = shutil.copy(toy, toy.with_name("other"))
    with pytest.raises(SeveralTracesError) as raised:
        opened(toy.parent)
    assert raised.value.choices == [(toy, "toy"), (other, "toy")]


def test_traces_of_two_formats_are_a_choice(toy):
    kernel = write_busy(toy.parent / "session", rounds=1).kernel
    with pytest.raises(SeveralTracesError) as raised:
        opened(toy.parent)
    assert {path: opened(path).event_count for path, _ in raised.value.choices} == {kernel: 8, toy: 4}


def test_a_user_space_trace_beside_another_format_is_no_choice(toy):
    kernel = write_busy(toy.parent / "ust", rounds=1, environment={"domain": "ust"}).kernel
    trace = opened(toy.parent)
    assert (trace.event_count, trace.notes) == (4, [f"skipped: {kernel} is not a kernel trace"])


def test_a_cached_trace_loads_no_decoder_and_no_tracker(tmp_path):
    kernel = write_busy(tmp_path, rounds=1).kernel
    opened(kernel)
    script = "import sys, analyses; analyses.open_trace(sys.argv[1]).triage(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script, kernel], cwd=ROOT, text=True).split())
    assert {name.rpartition(".")[2] for name in loaded if ".formats.ctf." in name} == {"files", "format"}
    assert not loaded & {
        "analyses.sources.finding.archive",
        "analyses.sources.formats.source",
        "analyses.kernel.tracker",
        "tarfile",
    }
