"""Our decoder against bt2, and bt2 as the second reader. With LTTUI_BT2_ALL=1, on the whole corpus."""

import json
import os
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from analyses.base.cancel import is_cancelled
from analyses.base.errors import Bt2Error, CancelledError, TraceError, UnsupportedError
from analyses.base.names import decode
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.sources.formats.ctf.bt2_reader import find_python
from tests.reading.common import MS, copy_of, ctf_trace, edit_metadata, listed, opened, spans, write_busy, write_chunks
from tests.support.ctf_metadata import structure
from tests.support.ctf_writer import Shape, TraceWriter
from tests.support.needs import missing, trace_path


def reads_ctf_2(python):
    return subprocess.run([python, "-c", "import bt2; exit(bt2.__version__.startswith('2.0.'))"]).returncode == 0


def chosen(*names):
    if not os.environ.get("LTTUI_BT2_ALL"):
        return names
    found = sorted(path.parent.name for path in Path(os.environ["LTTUI_CORPUS"]).glob("*/expected.json"))
    has_ctf_2 = reads_ctf_2(find_python())
    return [name for name in found if name != "tc-scp-src" and (has_ctf_2 or "ctf2" not in name)]  # bt2 refuses it


@pytest.fixture(scope="module")
def python():
    return find_python() or missing("a Python with bt2")


@pytest.fixture
def two_clocks(tmp_path):
    """Valid CTF that our decoder refuses."""
    kernel = write_busy(tmp_path / "odd", rounds=20).kernel
    edit_metadata(kernel, "stream {", 'clock { name = "other"; freq = 1000; };\nstream {')
    return kernel


def as_shown(value):
    if isinstance(value, dict):
        return {name: as_shown(member) for name, member in value.items()}
    if isinstance(value, list):
        return [as_shown(element) for element in value]
    return decode(value.encode(errors="surrogateescape")) if isinstance(value, str) else value


def bt2_events(python, path, scratch):
    trace = ctf_trace(path)
    folders = {file.parent: scratch / f"links-{number}" for number, file in enumerate(trace.files)}
    for folder, links in folders.items():
        links.mkdir()
        for file in folder.iterdir():
            if file.name not in ("expected.json", "index"):
                (links / file.name).symlink_to(file)
    script = Path(__file__).with_name("bt2_events.py")
    output = subprocess.run([python, script, *folders.values()], capture_output=True, check=True).stdout
    return [as_shown(json.loads(line)) for line in output.splitlines()]


def assert_same_fields(trace, theirs):
    epoch = trace.facts.start_clock_ns + trace.facts.epoch_offset_ns
    ours = [[epoch + e.place.time, e.cpu, e.name, e.context, e.fields] for e in events(trace, trace.whole, Criteria())]
    assert len(ours) == trace.event_count > 0
    for one, other in zip(*(sorted(side, key=lambda event: event[:3]) for side in (ours, theirs)), strict=True):
        assert one == other


@pytest.mark.parametrize("name", chosen("all-events", "contexts", "tc-mips-big-endian", "tc-perf-arm"))
def test_every_field_is_as_bt2_decodes_it(python, recorded, tmp_path, name):
    assert_same_fields(recorded(name), bt2_events(python, trace_path(name), tmp_path))


def test_rarer_field_types_are_as_bt2_decodes_them(python, tmp_path):
    with TraceWriter(tmp_path / "trace", events={"rare": {"bytes": "comm"}}) as writer:
        writer.event(0, 0, "rare", b"\x00\xf7\x02" + struct.pack(">f", 1.5) + bytes(range(1, 10)))
        writer.event(9, 0, "rare", b"\x01\x2a\x02" + struct.pack(">f", -8) + b"\xff" * 9)
    fields = """
        enum : integer { size = 8; } { bits, other = 1 ... 9 } tag;
        variant <tag> {
            struct { integer { size = 3; signed = true; } a; integer { size = 5; } b; } bits;
            enum : integer { size = 8; } { only_label } other;
        } choice;
        struct { integer { size = 8; } n; } inner;
        floating_point { exp_dig = 8; mant_dig = 24; align = 8; byte_order = be; } real;
        struct { integer { size = 16; byte_order = be; } x[2]; } grid[event.fields.inner.n];
        integer { size = 8; signed = true; } last;"""
    edit_metadata(writer.kernel, "integer { size = 8; align = 8; encoding = UTF8; } _bytes[16];", fields)
    theirs = bt2_events(python, writer.kernel, tmp_path)
    assert [event[4]["choice"] for event in theirs] == [{"a": -1, "b": 30}, 42]
    assert_same_fields(opened(writer.kernel), theirs)
    assert listed(opened(writer.kernel, reader="bt2")) == listed(opened(writer.kernel))
    assert "choice=42 " in listed(opened(writer.kernel))[1][3]  # an enum's value with no label


def test_the_same_streams_read_the_same_under_ctf_2(recorded):
    assert listed(recorded("bt-rotation-ctf2")) == listed(recorded("bt-rotation"))


def assert_same_results(ours, theirs):
    assert theirs.facts.reader == "bt2"
    unnumbered = {"reader": "", "identity": "", "names": []}
    assert replace(theirs.facts, **unnumbered) == replace(ours.facts, **unnumbered)
    assert spans(theirs) == spans(ours)
    assert listed(theirs) == listed(ours)


@pytest.mark.parametrize("name", chosen("lost-events", "two-channels", "tc-perf-arm"))
def test_the_bt2_reader_gives_our_results(python, recorded, name):
    assert_same_results(recorded(name), opened(trace_path(name), reader="bt2"))


@pytest.mark.parametrize("numbered", [True, False])
def test_the_bt2_reader_sees_a_missing_file_as_we_do(python, tmp_path, numbered):
    kernel = write_busy(tmp_path, shape=Shape(packet_bytes=1024, packets_per_file=4, numbered=numbered)).kernel
    (kernel / "c_1_2").unlink()
    (kernel / "notes.txt").write_text("not a stream")
    assert [loss.cpu for loss in opened(kernel).facts.losses] == [1]
    assert_same_results(opened(kernel), opened(kernel, reader="bt2"))


def test_the_bt2_reader_reads_a_chunk_without_metadata_as_we_do(python, tmp_path):
    _, chunks = write_chunks(tmp_path)
    (chunks[1] / "metadata").unlink()
    assert_same_results(opened(tmp_path), opened(tmp_path, reader="bt2"))


def test_ctf_that_we_lack_is_read_with_bt2_and_said_to_be(python, two_clocks, tmp_path):
    plain = opened(write_busy(tmp_path / "plain", rounds=20).kernel)
    for _first_and_cached in range(2):
        trace = opened(two_clocks)
        (notice,) = trace.facts.warnings
        assert "more than one clock" in notice and "read with bt2" in notice
        assert (listed(trace), spans(trace)) == (listed(plain), spans(plain))


def test_an_event_that_we_lack_is_found_in_mid_trace(python, tmp_path):
    kinds = {f"{name}{n}": kind for n in range(300) for name, kind in (("n", "B"), ("list", f"B[n{n}]"))}
    with TraceWriter(tmp_path, events={"plain": {"x": "i"}, "wide": kinds}) as writer:
        for time in range(2000):
            writer.event(time, 0, "plain", time)
        writer.event(MS, 0, "wide", *[1, [7]] * 300)
    trace = opened(tmp_path)
    assert "hundreds of sequences" in trace.facts.warnings[0]
    assert listed(trace)[-1][3].endswith("n299=1 list299=[7]")


def test_ctf_2_types_that_we_lack_need_bt2_2_1(python, tmp_path):
    with TraceWriter(tmp_path, shape=Shape("ctf2"), events={"rare": {"bytes": "comm"}}) as writer:
        writer.event(0, 0, "rare", b"\x01\xac\x02" + "é!\0".encode("utf-16-le") + bytes(range(7)))
    number = {"type": "variable-length-unsigned-integer"}
    members = {
        "flag": {"type": "fixed-length-boolean", "length": 8, "byte-order": "little-endian"},
        "maybe": {"type": "optional", "selector-field-location": {"path": ["flag"]}, "field-class": number},
        "text": {"type": "null-terminated-string", "encoding": "utf-16le"},
        "blob": {"type": "static-length-blob", "length": 7},
    }
    written = structure({"bytes": {"type": "static-length-string", "length": 16}})
    edit_metadata(writer.kernel, json.dumps(written), json.dumps(structure(members)))
    if reads_ctf_2(python):
        assert listed(opened(tmp_path))[0][3] == "flag=1 maybe=300 text=é! blob=[0x0,0x1,0x2,0x3,0x4,0x5,0x6]"
    else:
        with pytest.raises(UnsupportedError, match=r"a field of type optional.*CTF 2 needs 2\.1"):
            opened(tmp_path)


def test_without_bt2_the_feature_and_the_package_are_named(two_clocks, monkeypatch):
    monkeypatch.setenv("LTTUI_BT2_PYTHON", "false")
    with pytest.raises(UnsupportedError, match=r"metadata declares more than one clock.*python3-bt2"):
        opened(two_clocks)
    with pytest.raises(TraceError, match=r"no Python here can import bt2.*python3-bt2"):
        opened(two_clocks, reader="bt2")


def test_what_bt2_refuses_gets_one_line_and_leaves_nothing(python, tmp_path):
    folder = copy_of("switch-only", tmp_path)
    os.truncate(folder / "kernel/channel0_1", 1000)
    with pytest.raises(Bt2Error, match=r"^bt2 cannot read .*switch-only \(.+\); leave out --reader bt2$"):
        opened(folder, reader="bt2", cache_dir=tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_a_crash_in_bt2_is_an_error(two_clocks, tmp_path, monkeypatch):
    crashing = tmp_path / "python"
    crashing.write_text('#!/bin/sh\n[ "$2" = -c ] || kill -KILL $$\n')
    crashing.chmod(0o755)
    monkeypatch.setenv("LTTUI_BT2_PYTHON", str(crashing))
    with pytest.raises(UnsupportedError, match=r"more than one clock.*bt2 cannot read .*\(it crashed\)"):
        opened(two_clocks)


def test_reading_with_bt2_can_be_cancelled(python, tmp_path):
    token = is_cancelled.set(lambda: any((tmp_path / "cache").glob("draft*/stream_0")))
    with pytest.raises(CancelledError):
        try:
            opened(trace_path("tour"), reader="bt2", cache_dir=tmp_path / "cache")
        finally:
            is_cancelled.reset(token)
    assert not list((tmp_path / "cache").iterdir())
