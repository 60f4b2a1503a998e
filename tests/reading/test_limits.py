"""Past a limit, lttui refuses in one line, without the memory or the time that the input asks for."""

import io
import json
import os
import struct
import tarfile
from contextlib import chdir

import pytest

from analyses.base.limits import Limit
from tests.reading.common import edit_metadata, lttui, opened, patch, refusal, write_busy
from tests.support.ctf_writer import EVENTS, Shape, TraceWriter

CAPS = {"data": 400 << 20, "cpu": 20}  # bytes and seconds; the kernel ends a process that passes one
BYTE = "integer { size = 8; }"


def in_switch(declaration, before=""):
    def change(kernel):
        edit_metadata(kernel, "_prev_tid;", f"_prev_tid; {declaration};")
        edit_metadata(kernel, "trace {", before + "trace {")

    return change


def deep_json(kernel):
    (kernel / "metadata").write_text("\x1e" + "[" * 100_000)


def deep_ctf2(kernel):
    nested = {"type": "null-terminated-string"}
    for _ in range(Limit.TYPE_NESTING + 1):
        nested = {"type": "static-length-array", "length": 1, "element-field-class": nested}
    fragment = {"type": "field-class-alias", "name": "deep", "field-class": nested}
    (kernel / "metadata").write_text("\x1e" + json.dumps(fragment))


def aliases(count, members):
    return f"typealias {BYTE} := t0;" + "".join(
        f"typealias struct {{ t{n} {members}; }} := t{n + 1};" for n in range(count)
    )


def many_files(kernel):
    with chdir(kernel):
        for number in range(Limit.STREAM_FILES):
            os.link(f"c_{number % 2}", f"d_{number}")


PAST = {
    "metadata size": (lambda kernel: os.truncate(kernel / "metadata", 1 << 40), "larger than 32 MiB"),
    "nested structs": (in_switch("struct {" * 100_000 + "} x;" * 99_999 + "} x"), "nest more than 32 deep"),
    "nested aliases": (in_switch("t5000 x", aliases(5000, "a")), "nest more than 32 deep"),
    "nested arrays": (in_switch(f"{BYTE} x" + "[1]" * 5000), "nest more than 32 deep"),
    "nested JSON": (deep_json, "nest more than 32 deep"),
    "nested CTF 2 types": (deep_ctf2, "nest more than 32 deep"),
    "aliases that multiply": (in_switch("t25 x", aliases(25, "a, b, c, d")), "more than 20,000 fields"),
    "array length": (in_switch(f"{BYTE} x[4000000000]"), "more than 16,777,216 elements"),
    "event id": (lambda kernel: edit_metadata(kernel, "id = 3;", "id = 4000000000;"), "an event id is outside"),
    "CPU number": (lambda kernel: write_busy(kernel.parent, [Limit.CPUS], 1), "past lttui's limit of 8191"),
    "stream files": (many_files, "more than 100,000 stream files"),
}


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused(tmp_path, limit):
    change, said = PAST[limit]
    change(write_busy(tmp_path, rounds=1).kernel)
    line = refusal(lttui("info", tmp_path, **CAPS))
    assert (said in line, "lttui's limit" in line, str(tmp_path) in line) == (True, True, True), line


def test_the_highest_cpu_number_is_read(tmp_path):
    write_busy(tmp_path, [0, Limit.CPUS - 1], rounds=1)
    assert opened(tmp_path).cpus == [0, Limit.CPUS - 1]


@pytest.mark.parametrize("element", [BYTE, "struct { }"])
def test_a_sequence_past_the_limit_costs_only_its_packet(tmp_path, element):
    with TraceWriter(tmp_path, 1, Shape(), EVENTS | {"list": {"length": "I", "items": "B[length]"}}) as writer:
        writer.switch(0, 0, 0, 7)
        writer.flush()
        writer.event(10, 0, "list", 0xABCD, [])
        writer.flush()
        writer.switch(20, 0, 7, 0)
    edit_metadata(writer.kernel, "integer { size = 8; align = 8; signed = 0; } _items", f"{element} _items")
    stream = writer.kernel / "c_0"
    patch(stream, stream.read_bytes().index(struct.pack("<I", 0xABCD)), b"\xff" * 4)
    done = lttui("info", tmp_path, "--json", **CAPS)
    assert json.loads(done.stdout)["trace"]["events"] == 2
    assert "c_0: at byte 4180, a sequence is longer than its packet, or than lttui's limit" in done.stderr


def test_an_archive_that_would_fill_the_disk_is_not_unpacked(tmp_path):
    member = tarfile.TarInfo("kernel/c_0")
    member.size = Limit.ARCHIVE_BYTES + 1
    (tmp_path / "huge.tar").write_bytes(member.tobuf() + bytes(io.DEFAULT_BUFFER_SIZE))
    assert "unpacks to more than" in refusal(lttui("info", tmp_path / "huge.tar", fsize=1 << 20, **CAPS))
