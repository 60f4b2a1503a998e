"""A copy of a stack is walked by its binaries' `.eh_frame`."""

import os
import re
import struct
import subprocess

import pytest

from analyses.base.limits import Limit
from analyses.model.code import Code, CodeFile
from analyses.model.stacks import StackCopy
from analyses.queries.stacks.tallies import stack_at
from analyses.symbols.files.binary import ElfBinary
from analyses.symbols.files.elf import Elf
from analyses.symbols.places import InMemory
from analyses.symbols.saved import SavedFile, SavedNames, identity, pack
from analyses.symbols.spaces import Spaces
from analyses.symbols.unwinding.walk import Unwinder
from analyses.symbols.user_code import UserCode
from tests.reading.common import opened
from tests.stacks.common import KERNEL, SLEEP, STACKED, inside, perf_data, sleeps
from tests.stacks.test_user_names import named, output
from tests.support.elf_writer import AARCH64, BASE, TEXT, eh_frame, elf, loaded_bytes
from tests.support.perfdata_writer import COPY, Copy, mapping
from tests.support.tracepoints import MS

BX, BP, SP, IP = 1, 6, 7, 8  # perf's numbers
STACK, JIT, JUNK = 0x7FFC00000000, 0x7F0000000000, 0x5EC2E75EC2E7
COPIED = STACKED.sample_type | COPY
NAMES = "_start", "main", "serve", "leaf", "odd", "__restore_rt", "bare"
START, MAIN, SERVE, LEAF, ODD, RESTORE, BARE = (TEXT + 0x40 * n for n in range(len(NAMES)))
# The instructions are DWARF's own bytes. Its numbers are 3 for rbx, 6 for rbp, 7 for rsp and 16 for the return address.
PUSHES_RBP = b"\x41\x0e\x10\x86\x02"  # after 1 byte, the frame has 16 bytes, and rbp is at its bottom
FUNCTIONS = {
    START: [b"\x07\x10"],  # it has no caller
    MAIN: [PUSHES_RBP + b"\x43\x0d\x06"],  # after 3 more, rbp holds the frame
    SERVE: [PUSHES_RBP + b"\x44\x0e\x20"],  # it uses rbp for data, and takes 32 bytes
    LEAF: [b""],
    # From the byte before it, as in glibc: the frame is at [rsp + 8], and the interrupted address at rsp + 16.
    RESTORE - 1: [b"\x0f\x03\x77\x08\x06" + b"\x10\x10\x02\x77\x10", b"S"],
}
CALLERS = ["serve", "main", "_start"]


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def called_by_serve(*own):
    """A function's own words, then the frames of `serve`, `main` and `_start`."""
    mains_record = STACK + 8 * (len(own) + 6)
    return words(*own, SERVE + 9, JUNK, JUNK, mains_record, MAIN + 9, JUNK, 0, START + 9)


def app(odd=b""):
    functions = sorted((FUNCTIONS | {ODD: [odd]}).items())
    symbols = [(name, TEXT + 0x40 * n, 0x40) for n, name in enumerate(NAMES)]
    return elf(eh_frame([(begin, 0x40 - (begin == ODD), *rest) for begin, rest in functions]), symbols)


def install(folder, content):
    (folder / "symfs").mkdir(exist_ok=True)
    (folder / "symfs/app").write_bytes(content)
    return mapping(100, BASE, loaded_bytes(content), "/app"), mapping(100, JIT, 4096, "//anon")


def unwound(folder, at, memory, content=None, more=None, walked=(), **settings):
    """The user frames, and the hint."""
    copy = Copy({BP: JUNK, SP: STACK, IP: at} | (more or {}), memory, **settings)
    return named(folder, list(walked), *install(folder, content or app()), sample_type=COPIED, copy=copy)


def test_frames_are_found_with_and_without_a_frame_pointer(tmp_path):
    assert unwound(tmp_path, LEAF, called_by_serve()) == (["leaf", *CALLERS], "")


def test_a_return_address_of_0_ends_the_stack(tmp_path):
    assert unwound(tmp_path, LEAF, words(0, SERVE + 9)) == (["leaf"], "")


def test_a_static_program_has_no_table_of_its_entries(tmp_path):
    content = app().replace(bytes([1, 0x1B, 0x03, 0x3B]), bytes(4))
    assert unwound(tmp_path, LEAF, called_by_serve(), content)[0] == ["leaf", *CALLERS]


@pytest.mark.parametrize(("distance", "own"), [(0, 0), (1, 1), (4, 1), (5, 0), (6, 1)])
def test_the_rules_change_through_a_prologue_and_an_early_return(tmp_path, distance, own):
    returns_early = PUSHES_RBP + b"\x2e\x08" + b"\x44\x0a\x0e\x08\xc6" + b"\x41\x0b"  # with C++'s size of arguments
    names, _ = unwound(tmp_path, ODD + distance, called_by_serve(*[JUNK] * own), app(returns_early))
    assert names == ["odd", *CALLERS]


def test_a_register_that_was_popped_keeps_its_value_though_its_rule_stands(tmp_path):
    memory = words(MAIN + 9, 0, START + 9)
    names, _ = unwound(tmp_path, ODD + 2, memory, app(PUSHES_RBP + b"\x41\x0e\x08"), {BP: STACK + 8})
    assert names == ["odd", "main", "_start"]


def test_a_call_that_ends_a_function_follows_that_functions_rules(tmp_path):
    memory = called_by_serve().replace(words(SERVE + 9), words(LEAF))
    assert unwound(tmp_path, LEAF + 1, memory)[0] == ["leaf", *CALLERS]


def test_a_signal_frame_leads_to_the_very_address_that_was_interrupted(tmp_path):
    memory = called_by_serve(RESTORE, JUNK, STACK + 32, LEAF)
    assert unwound(tmp_path, ODD, memory)[0] == ["odd", "__restore_rt", "leaf", *CALLERS]


@pytest.mark.parametrize(("distance", "own"), [(0, 0), (10, 0), (11, 1)])
def test_a_stub_of_the_plt_pushes_a_word_part_way(tmp_path, distance, own):
    as_ld_writes = b"\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"  # rsp + 8 + ((rip & 15) >= 11) * 8
    assert unwound(tmp_path, ODD + distance, called_by_serve(*[JUNK] * own), app(as_ld_writes))[0] == ["odd", *CALLERS]


@pytest.mark.parametrize(
    ("rules", "memory"),
    [
        (b"\x0f\x05\x77\x08\x06\x23\x08", called_by_serve(JUNK, STACK + 16)),  # OpenSSL's: [rsp + 8] + 8
        (b"\x12\x07\x7e", called_by_serve(JUNK)),  # an offset that is scaled by -8
        (b"\x0e\x00\x09\x10\x03", words(0, 0, STACK + 32, MAIN + 9, 0, START + 9)),  # as in vfork, it is in a register
    ],
    ids=["expression", "signed", "register"],
)
def test_rules_of_code_in_assembly(tmp_path, rules, memory):
    assert unwound(tmp_path, ODD, memory, app(rules), {BX: SERVE + 9})[0] == ["odd", *CALLERS]


@pytest.mark.parametrize(("at", "name"), [(JIT + 4, hex(JIT + 4)), (BARE + 4, "bare")])
def test_code_with_no_entry_is_crossed_by_its_frame_pointer(tmp_path, at, name):
    assert unwound(tmp_path, at, called_by_serve(JUNK, JUNK), more={BP: STACK + 8})[0] == [name, *CALLERS]
    assert unwound(tmp_path, at, called_by_serve(JUNK, JUNK))[0] == [name]


@pytest.mark.parametrize("is_whole", [True, False])
def test_saved_entries_serve_with_no_binary_and_one_that_the_recorder_missed_is_not_guessed(is_whole):
    binary, file, code = ElfBinary(Elf(InMemory(app())), None), CodeFile("/app"), Code()
    code.add_mapping(100, 0, BASE, 1 << 20, 0, file)
    entries = {start: binary.entry_at(start).entry for start in (LEAF, SERVE, START)}
    saved = SavedNames(pack({identity(file): SavedFile("", binary.own.code, False, "", {}, entries, is_whole)}, {}))
    found = saved.binary(file, lambda _: ElfBinary(None, None))
    unwinder = Unwinder(UserCode(Spaces(code.arrays().__getitem__), lambda _: found, str))
    frames, _ = unwinder.unwind(
        100, 0, StackCopy("x86_64", True, False, {SP: STACK, IP: LEAF}, called_by_serve(), False)
    )
    assert [address for address, _ in frames] == [LEAF, SERVE + 9, MAIN + 9, *[START + 9] * is_whole]


def test_a_copy_that_is_too_small_says_so(tmp_path):
    names, said = unwound(tmp_path, LEAF, called_by_serve(), room=40)
    assert names == ["leaf", "serve", "main", "[unknown]"] and "copy more" in said
    assert unwound(tmp_path, LEAF, b"") == (["leaf"], "")  # its page was not in memory
    assert unwound(tmp_path, LEAF, b"", room=0) == (["leaf"], "")  # it is ending


def test_frame_pointers_serve_where_they_reach_further(tmp_path):
    walked = [LEAF, SERVE + 9, MAIN + 9, START + 9]
    assert unwound(tmp_path, LEAF, called_by_serve(), walked=walked, room=8) == (["leaf", *CALLERS], "")
    assert unwound(tmp_path, LEAF, called_by_serve(), walked=[LEAF, JUNK]) == (["leaf", *CALLERS], "")


@pytest.mark.parametrize(
    "rules",
    [b"\x0b", b"\x3f", b"\x0f\x01\x22", b"\x0f\x01\xff", b"\x0f\x7f", b"\x0c\x63\x08", b"\x0e\x10"],
    ids=["nothing remembered", "no such", "no operands", "no such operation", "cut", "no such register", "wrong"],
)
def test_a_damaged_entry_ends_the_stack_and_shows_none_of_its_data(tmp_path, rules):
    assert unwound(tmp_path, ODD, called_by_serve(), app(rules))[0] == ["odd"]


def test_rules_that_go_round_in_a_circle_end(tmp_path):
    stays = b"\x0e\x00\x90\x00"
    assert unwound(tmp_path, ODD, words(ODD + 1), app(stays))[0] == ["odd", "odd"]
    signals = words(JUNK, STACK, RESTORE)
    assert unwound(tmp_path, RESTORE, signals)[0] == ["__restore_rt"] * Limit.STACK_DEPTH


def test_a_32_bit_program_is_left_to_perf(tmp_path):
    names, said = unwound(tmp_path, LEAF, called_by_serve(), abi=1)
    assert names == ["[unknown]"] and "perf script" in said


def test_on_arm64_a_leaf_returns_by_its_link_register_and_addresses_may_be_signed(tmp_path):
    saves_it = b"\x2d\x0e\x10\x9d\x02\x9e\x01"  # it signs x30, and stores it with x29
    entries = eh_frame([(START, 64, b"\x07\x1e"), (MAIN, 64, saves_it), (LEAF, 64, b"")], b"\x0c\x1f\x00", 30)
    content = elf(entries, [("_start", START, 64), ("main", MAIN, 64), ("leaf", LEAF, 64)], machine=AARCH64)
    copy = Copy({29: STACK, 30: MAIN + 8, 31: STACK, 32: LEAF}, words(0, 0x2A << 48 | START + 8))
    names, _ = named(tmp_path, [], *install(tmp_path, content), sample_type=COPIED, copy=copy, architecture="aarch64")
    assert names == ["leaf", "main", "_start"]


@pytest.fixture
def many_sleeps(tmp_path):
    story, copy = sleeps(*[(inside(SLEEP), [])] * 50), Copy({SP: STACK, IP: LEAF}, called_by_serve())
    return perf_data(tmp_path, story, KERNEL, *install(tmp_path, app()), sample_type=COPIED, copy=copy)


def test_only_the_stacks_that_are_shown_are_unwound(many_sleeps, lttui, monkeypatch):
    calls, unwind = [], Unwinder.unwind
    monkeypatch.setattr(Unwinder, "unwind", lambda *arguments: calls.append(1) or unwind(*arguments))
    trace = opened(many_sleeps)
    assert lttui("threads", many_sleeps).status == 0 and not calls
    assert lttui("triage", many_sleeps).status == 0 and len(calls) == 1  # for its one row
    thread = next(one for one in range(len(trace.threads)) if trace.tid(one) == 100)
    assert stack_at(trace, thread, 5 * MS)[-1].name == "_start" and len(calls) == 2


def test_the_copies_reach_no_index_report_or_export(many_sleeps, lttui, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    commands = ["stacks", "--json"], ["events", "--json"], ["export", "--output", folder / "trace.json"]
    results = [lttui(name, many_sleeps, *options, "--cache-dir", folder / "cache") for name, *options in commands]
    assert not any(result.status for result in results) and "serve" in results[0].out
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    everything = b"".join(written) + "".join(result.out for result in results).encode()
    assert len(written) > 1 and not any(form in everything for form in (words(JUNK), b"%x" % JUNK, b"%d" % JUNK))


COPIES_ITSELF = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define FUNCTION static __attribute__((noipa))
static ucontext_t context;
static char *top;
FUNCTION void handler(int number) {
    getcontext(&context);
    greg_t *registers = context.uc_mcontext.gregs;
    printf("%llu %llu %llu\n", registers[REG_RBP], registers[REG_RSP], registers[REG_RIP]);
    for (unsigned char *at = (unsigned char *)registers[REG_RSP]; at < (unsigned char *)top; at++) printf("%02x", *at);
    printf("\n");
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) putchar(letter);
}
FUNCTION int compare(const void *one, const void *other) { return raise(SIGUSR1); }
FUNCTION void *worker(void *unused) { int pair[2] = {0}; top = (char *)pair + 512; qsort(pair, 2, 4, compare); }
int main(void) { pthread_t one; signal(SIGUSR1, handler); pthread_create(&one, 0, worker, 0); pthread_join(one, 0); }
"""


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program reads x86-64's registers")
def test_a_real_program_through_its_libc_and_a_signal(tmp_path):
    (tmp_path / "real.c").write_text(COPIES_ITSELF)
    flags = "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"
    output("cc", *flags, tmp_path / "real.c", "-o", tmp_path / "real")
    registers, memory, maps = subprocess.check_output([tmp_path / "real"], text=True).split("\n", 2)
    notes = [
        mapping(100, int(start, 16), int(end, 16) - int(start, 16), path, int(offset, 16))
        for start, end, offset, path in re.findall(r"(?m)^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)$", maps)
    ]
    copy = Copy(dict(zip((BP, SP, IP), map(int, registers.split()), strict=True)), bytes.fromhex(memory), 32768)
    names, _ = named(tmp_path, [], *notes, sample_type=COPIED, copy=copy, symfs=tmp_path.parents[-1])
    assert [name for name in names if name in ("handler", "compare", "worker")] == ["handler", "compare", "worker"]
    assert len(names) - names.index("worker") == 3  # then come `start_thread` and `clone`


def test_perf_reads_these_copies(many_sleeps):
    assert f"IP:{LEAF:#x}" in output("perf", "script", "-i", many_sleeps, "-F", "uregs")
