"""TSDL that is valid, though no tracer writes it so."""

import re

import pytest

from analyses.base.errors import MetadataError, TraceError
from analyses.sources.formats.ctf.metadata.reading import parse_metadata
from tests.reading.common import edit_metadata, listed, opened, write_busy

START = "trace { byte_order = le; }; typealias integer { size = 8; } := byte;"


def fields_of(declarations):
    schema = parse_metadata(f"{START} event {{ name = e; fields := struct {{ {declarations} }}; }};".encode())
    return dict(schema.streams[0].events[0].body[1].members)


def test_blocks_may_come_in_any_order(tmp_path):
    metadata = write_busy(tmp_path, rounds=2).kernel / "metadata"
    expected = listed(opened(tmp_path))
    blocks = re.split(r"(?m)^(?=trace |env |clock |stream |event )", metadata.read_text())
    metadata.write_text("".join(reversed(blocks)))
    assert (len(blocks) > 10, listed(opened(tmp_path))) == (True, expected)


def test_an_event_of_a_stream_that_is_never_declared_is_refused_at_its_own_line():
    with pytest.raises(MetadataError, match="line 2: an event belongs to stream 3, which is not declared"):
        parse_metadata(f"{START}\nevent {{ stream_id = 3; }};\nstream {{ id = 1; }};\n".encode())


def test_the_only_stream_need_not_be_declared():
    assert list(fields_of("byte a; string b;")) == ["a", "b"]


def test_a_trace_with_no_stream_block_is_not_called_damaged(tmp_path):
    """Only that block can declare an event header, and with it a time."""
    (tmp_path / "metadata").write_text(f"{START} event {{ name = e; fields := struct {{ string text; }}; }};")
    (tmp_path / "stream").write_bytes(b"hello\0")
    with pytest.raises(TraceError, match="its events have no timestamps, so there is no timeline to show"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("literal", "code"),
    [
        ("'a'", 97),
        ("'{'", 123),
        ("'}'", 125),
        ("'\"'", 34),
        ("';'", 59),
        (r"'\''", 39),
        (r"'\xff'", 255),
        ("L'é'", 233),
    ],
)
def test_a_character_is_a_number(literal, code):
    assert fields_of(f"enum : byte {{ one = {literal} }} x;")["x"].labels == {"one": ((code, code),)}


def test_a_character_is_text_or_a_number_as_its_key_wants(tmp_path):
    kernel = write_busy(tmp_path, rounds=2).kernel
    expected = listed(opened(tmp_path))
    edit_metadata(kernel, '"written"', "'w'")
    edit_metadata(kernel, "id = 1;", r"id = '\1';")
    trace = opened(tmp_path)
    assert (trace.recording.hostname, listed(trace)) == ("w", expected)


@pytest.mark.parametrize("aside", ["/* } */", "// it's {\n", 'enum : byte { "}\\"{" } y;', 'enum : byte { L"{" } y;'])
def test_braces_in_comments_and_strings_do_not_count(aside):
    assert "x" in fields_of(f"{aside} byte x;")


@pytest.mark.parametrize("rest", ["", '"', "/* }; };", "struct { };"])
def test_a_brace_that_is_never_closed_is_named_by_its_line(rest):
    with pytest.raises(MetadataError, match=r"line 2: this '\{' is never closed"):
        parse_metadata(f"{START}\nevent {{ fields := struct {{\nbyte x; {rest}".encode())
