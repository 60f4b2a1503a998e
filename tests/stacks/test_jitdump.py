"""A jitdump has times, so an address can be one function and then another."""

import io
import time
from types import SimpleNamespace

import pytest

from analyses.queries.stacks.tallies import stack_at
from analyses.symbols.jit_code import read_dump, read_map
from tests.reading.common import opened
from tests.stacks.common import perf_data, sleeps
from tests.stacks.test_jit_maps import CODE, HERE
from tests.stacks.test_user_names import BASE, named
from tests.support.elf_writer import jitdump
from tests.support.perfdata_writer import mapping
from tests.support.tracepoints import MS, START

DUMP = mapping(100, 1 << 20, 4096, "/srv/jit-1.dump")
OLD, NEW = BASE, BASE + 0x100
LIFE = [
    (START - MS, 1, OLD, 0x40, "first"),
    (START + 10 * MS, 1, NEW, 0x40, OLD),
    (START + 20 * MS, 2, OLD, 0x40, "second"),
    (START + 30 * MS, 3, NEW + 0x20, 0x40, "third"),
]


def names_over_time(folder, content, address):
    (folder / "jit-1.dump").write_bytes(content)
    trace = opened(perf_data(folder, sleeps(*[([], [address + 4])] * 4), CODE, DUMP))
    (thread,) = (number for number in range(len(trace.threads)) if trace.tid(number) == 100)
    frames = [stack_at(trace, thread, (10 * number + 2) * MS)[-1] for number in range(4)]
    return ["" if frame.lack else frame.name for frame in frames]


@pytest.mark.parametrize("order", "<>")
def test_code_is_loaded_moved_replaced_and_overwritten_in_part(tmp_path, order):
    assert names_over_time(tmp_path, jitdump(LIFE, order), OLD) == ["first", "", "second", "second"]
    assert names_over_time(tmp_path, jitdump(LIFE, order), NEW) == ["", "first", "first", ""]


def test_on_another_clock_only_an_address_with_one_name_has_it(tmp_path):
    assert names_over_time(tmp_path, jitdump(LIFE, flags=1), OLD) == [""] * 4
    assert names_over_time(tmp_path, jitdump(LIFE, flags=1), NEW) == ["first"] * 4


def test_a_dump_may_end_in_a_record_but_damage_may_hide_any_change(tmp_path):
    assert names_over_time(tmp_path, jitdump(LIFE)[:-80], OLD) == ["first", "", "second", "second"]
    (tmp_path / "jit-1.dump").write_bytes(jitdump(LIFE[:1]) + b"\1" + bytes(99))
    names, said = named(tmp_path, [OLD], CODE, DUMP)
    assert names == [hex(OLD)] and "jit-1.dump cannot be read (damaged)" in said


def test_a_dump_where_it_was_written_must_be_the_file_that_was_mapped(tmp_path):
    (path := tmp_path / "srv/jit-1.dump").parent.mkdir()
    path.write_bytes(jitdump(LIFE[:1]))

    def names(inode):
        note = mapping(100, 1 << 20, 4096, str(path), inode=inode)
        return named(tmp_path, [OLD], CODE, note, host=(*HERE, time.time_ns()))

    assert names(path.stat().st_ino) == (["first"], "")
    assert names(1)[0] == [hex(OLD)] and "was not found" in names(1)[1]


def test_the_compiled_code_in_a_dotnet_library_is_named_by_the_map(tmp_path):
    (tmp_path / "perf-100.map").write_text(f"{BASE:x} 20 Shop.Buy()\n")
    assert named(tmp_path, [BASE], mapping(100, BASE, 4096, "/app/Shop.dll"))[0] == ["Shop.Buy()"]


@pytest.mark.parametrize(("records", "size", "words"), [(3, 1 << 20, "limit of 3 records"), (99, 8, "names pass")])
def test_a_list_that_would_fill_the_memory_is_refused(monkeypatch, records, size, words):
    limits = SimpleNamespace(JIT_RECORDS=records, SYMBOL_FILE_BYTES=size, SYMBOL_BYTES=99)
    monkeypatch.setattr("analyses.symbols.jit_code.Limit", limits)
    with pytest.raises(OSError, match=words):
        read_dump(io.BytesIO(jitdump(LIFE)), True)
    with pytest.raises(OSError, match="records"):
        read_map(b"1000 20 render\n" * (records + 1))
