"""User addresses are named from the very file that was mapped then, or not at all."""

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from analyses.queries.stacks.tallies import tallies
from analyses.symbols.demangle import demangle
from analyses.symbols.frame import hint
from tests.reading.common import opened
from tests.stacks.common import KERNEL, SLEEP, inside, kallsyms, perf_data, sleeps
from tests.support.needs import program
from tests.support.perfdata_writer import execs, forks, mapping
from tests.support.tracepoints import MS, START

BASE = 0x7F0000000000
SOURCE = """
int puts(const char *);
static __attribute__((noinline)) int hidden(int n) { return puts("x") + n; }
int shown(int n) { return hidden(n) + 1; }
int __shown_too(int) __attribute__((alias("shown")));
int mangled(void) __asm__("_ZN4shop4Cart3addEi");
int mangled(void) { return VERSION; }
"""


@dataclass
class Library:
    path: Path
    build_id: str
    symbols: dict  # addresses
    code: tuple  # the offset, address and size of its executable segment

    def at(self, name):
        return BASE + self.symbols[name] + 2

    def offset(self, name):
        return f"libapp.so+{self.symbols[name] + 2 - self.code[1] + self.code[0]:#x}"

    def start(self, name):
        return f"libapp.so+{self.symbols[name] - self.code[1] + self.code[0]:#x}"

    def mapped(self, path="/opt/libapp.so", process=100, **more):
        offset, address, size = self.code
        return mapping(process, BASE + address, -(-size // 4096) * 4096, str(path), offset, **more)


def output(*command):
    return subprocess.run([program(command[0]), *command[1:]], capture_output=True, text=True, check=True).stdout


def build(folder, version):
    """Its addresses differ from its offsets."""
    source, path = folder / "app.c", folder / f"libapp-{version}.so"
    source.write_text(SOURCE)
    output(
        "cc",
        "-shared",
        "-fPIC",
        "-g",
        f"-DVERSION={version}",
        "-Wl,--build-id,-Ttext-segment=0x50000",
        source,
        "-o",
        path,
    )
    symbols = {name: int(at, 16) for at, name in re.findall(r"(?m)^(\w+) \w (\S+)$", output("nm", path))}
    symbols |= {name: int(at, 16) for at, name in re.findall(r"(\w+) <(puts@plt)>:", output("objdump", "-d", path))}
    code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output("readelf", "-lW", path))
    build_id = re.search(r"Build ID: (\w+)", output("readelf", "-n", path))[1]
    return Library(path, build_id, symbols, tuple(int(number, 16) for number in code.groups()))


def install(folder, source, path="opt/libapp.so"):
    (target := folder / "symfs" / path).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def named(folder, addresses, *notes, times=1, process=100, symfs=None, **shape):
    """The user frames of each sleep, and the hint."""
    (folder / "kallsyms").write_text(kallsyms())
    story = sleeps(*[(inside(SLEEP), addresses)] * times)
    trace = opened(perf_data(folder, story, KERNEL, *notes, process=process, **shape), symfs=symfs)
    found = sorted(tallies(trace, trace.whole), key=lambda tally: tally.longest.begin)
    names = [frame.name for tally in found for frame in tally.stack if not frame.is_kernel]
    return names, "".join(hint(tally.stack for tally in found))


def test_functions_aliases_stubs_and_mangled_names(tmp_path, library):
    install(tmp_path, library.path)
    addresses = list(map(library.at, ["hidden", "__shown_too", "_ZN4shop4Cart3addEi", "puts@plt"]))
    assert named(tmp_path, addresses, library.mapped()) == (["hidden", "shown", "shop::Cart::add", "puts@plt"], "")


@pytest.mark.parametrize("is_in_header", [False, True])
def test_another_build_is_never_used(tmp_path, library, is_in_header):
    note = library.mapped() if is_in_header else library.mapped(build_id=library.build_id)
    ids = [("/opt/libapp.so", library.build_id)] * is_in_header
    install(tmp_path, build(tmp_path, 2).path)
    names, said = named(tmp_path, [library.at("shown")], note, build_ids=ids)
    assert names == [library.offset("shown")] and "another build" in said
    install(tmp_path, library.path)
    assert named(tmp_path, [library.at("shown")], note, build_ids=ids)[0] == ["shown"]


def test_a_stripped_file_gets_its_names_from_a_debug_file_which_also_serves_alone(tmp_path, library):
    stripped = install(tmp_path, library.path)
    output("strip", stripped)
    arguments = [library.at("hidden"), library.at("shown")], library.mapped(build_id=library.build_id)
    names, said = named(tmp_path, *arguments)
    assert names == [library.start("hidden"), "shown"] and "debug symbols" in said
    debug = install(
        tmp_path, library.path, f"usr/lib/debug/.build-id/{library.build_id[:2]}/{library.build_id[2:]}.debug"
    )
    output("objcopy", "--only-keep-debug", debug)
    assert named(tmp_path, *arguments) == (["hidden", "shown"], "")
    Path(stripped).unlink()
    assert named(tmp_path, *arguments) == (["hidden", "shown"], "")


def test_a_file_of_this_machine_needs_its_build_id_or_else_to_be_unchanged_since_the_recording(tmp_path, library):
    path, inode, here = library.path, library.path.stat().st_ino, (os.uname().nodename, os.uname().release)

    def is_named(host, **more):
        return named(tmp_path, [library.at("shown")], library.mapped(path, **more), host=host)[0] == ["shown"]

    now = time.time_ns() + 10**9
    assert is_named(("other", "6.1", now), build_id=library.build_id)
    assert is_named((*here, now), inode=inode)
    assert not is_named(("other", "6.1", now), inode=inode)
    assert not is_named((*here, now), inode=inode + 1)
    assert not is_named((*here, now - 10**15), inode=inode)


def test_two_files_at_one_path_do_not_share_a_build_id(tmp_path, library):
    install(tmp_path, library.path)
    notes, ids = (library.mapped(), library.mapped(process=7, inode=2)), [("/opt/libapp.so", library.build_id)]
    assert named(tmp_path, [library.at("shown")], *notes, build_ids=ids)[0] == [library.offset("shown")]


def test_mappings_are_inherited_replaced_and_dropped_by_exec(tmp_path, library):
    install(tmp_path, library.path)
    notes = [
        library.mapped(process=7),
        forks(7, 100, START - MS),
        library.mapped("/opt/parents-later.so", process=7, time=START),
        library.mapped("/opt/other/libapp.so", time=START + 10 * MS),
        execs(100, START + 20 * MS),
    ]
    names, _ = named(tmp_path, [library.at("shown")], *notes, times=3)
    assert names == ["shown", library.offset("shown"), hex(library.at("shown"))]


def test_a_path_in_a_trace_opens_no_pipe_and_does_not_leave_symfs(tmp_path, library):
    os.mkfifo(tmp_path / "libapp.so")
    (tmp_path / "symfs").mkdir()
    (tmp_path / "outside").mkdir()
    shutil.copy(library.path, tmp_path / "outside/libapp.so")
    for path in (tmp_path / "libapp.so", "/../outside/libapp.so"):
        assert named(tmp_path, [library.at("shown")], library.mapped(path))[0] == [library.offset("shown")]


def test_a_damaged_file_gives_addresses_or_the_right_name(tmp_path, library):
    target, content = Path(install(tmp_path, library.path)), library.path.read_bytes()
    for size in range(0, len(content), len(content) // 12):
        target.write_bytes(content[:size])
        assert named(tmp_path, [library.at("shown")], library.mapped())[0] in (
            ["shown"],
            [library.offset("shown")],
            [library.start("shown")],
        )


def test_a_huge_file_is_not_read_whole(tmp_path, library):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    os.truncate(install(tmp_path, library.path), 500 << 20)
    before = bytes_read()
    assert named(tmp_path, [library.at("shown")], library.mapped())[0] == ["shown"]
    assert bytes_read() - before < 50 << 20


def test_a_jits_map_names_what_it_names_just_once(tmp_path):
    note = mapping(100, BASE, 1 << 20, "//anon")
    assert "perf-100.map" in named(tmp_path, [BASE + 4], note)[1]
    lines = [f"{BASE:x} 20 JS:~render app.js:3", f"0x{BASE + 0x40:x} 0x20 old", f"{BASE + 0x50:x} 20 new"]
    (tmp_path / "perf-100.map").write_text("\r\n".join(lines))
    names, said = named(tmp_path, [BASE + 4, BASE + 0x30, BASE + 0x44, BASE + 0x54], note)
    assert names == ["JS:~render app.js:3", hex(BASE + 0x30), "old", hex(BASE + 0x54)] and "none, or several" in said


def test_a_call_that_ends_a_function_is_in_it_but_the_first_address_is_no_call(tmp_path, library):
    install(tmp_path, library.path)
    start = BASE + library.symbols["shown"]  # where `hidden` ends
    assert named(tmp_path, [start, start], library.mapped())[0] == ["shown", "hidden"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("i", "i"),
        ("_Zx", "_Zx"),
        ("_ZNK4shop4Cart4sizeEv", "shop::Cart::size"),
        ("_ZN4shop4Cart3addEi.cold", "shop::Cart::add"),
        ("_Z3maxIiET_S0_S0_", "max<int>"),
        ("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"),
        ("_ZN4CartclEi", "Cart::operator()"),
        ("_ZN4CartltERKS_", "Cart::operator<"),
        ("_ZNK4CartcvbEv", "Cart::operator bool"),
        ("_Znwm", "operator new"),
        ("_Znwm@plt", "operator new@plt"),
        ("_ZZ4mainENKUlvE_clEv", "main::'lambda'()::operator()"),
        ("_ZThn8_N4Cart3addEi", "non-virtual thunk to Cart::add"),
        ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
        ("_ZN4core3ptr13drop_in_place17h1234567890abcdefE", "core::ptr::drop_in_place"),
        ("_ZN26_$LT$a..B$u20$as$u20$C$GT$3fmt17h1234567890abcdefE", "<a::B as C>::fmt"),
    ],
)
def test_demangling(symbol, name):
    assert demangle(symbol) == name


def test_a_name_that_would_double_again_and_again_stays_mangled():
    symbol = "_Z1f1aIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert demangle(symbol) == symbol
