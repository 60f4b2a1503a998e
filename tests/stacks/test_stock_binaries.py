"""A stripped binary gets names from what is left in it, and from its debug files."""

import lzma
import os
import shutil
import struct
from pathlib import Path

import pytest

from analyses.base.limits import Limit
from analyses.symbols.files.headers import read_build_id
from tests.stacks.test_user_names import BASE as LIBRARY_BASE
from tests.stacks.test_user_names import build, install, named, output
from tests.support.elf_writer import BASE, DATA, TEXT, elf, go_table, loaded_bytes
from tests.support.perfdata_writer import mapping

GO_TEXT = TEXT + 0x100  # behind C's start-up code
FUNCTIONS = [("runtime.futex", GO_TEXT), ("main.(*Shop).Buy", GO_TEXT + 0x40)]
NAMES = ["app+0x10ff", "runtime.futex", "main.(*Shop).Buy", "app+0x1181"]


def names_in(folder, content, addresses=(GO_TEXT - 1, GO_TEXT + 0x40, GO_TEXT + 0x41, GO_TEXT + 0x81)):
    (folder / "symfs").mkdir(exist_ok=True)
    (folder / "symfs/app").write_bytes(content)
    return named(folder, list(addresses), mapping(100, BASE, loaded_bytes(content), "/app"))[0]


def table(version=20, text=GO_TEXT, **shape):
    return go_table(version, FUNCTIONS, GO_TEXT + 0x80, text, **shape)


@pytest.mark.parametrize("shape", [{}, {"order": ">", "word_bytes": 4}])
@pytest.mark.parametrize("version", [2, 16, 18, 20])
def test_each_layout_of_gos_table(tmp_path, version, shape):
    assert names_in(tmp_path, elf({".gopclntab": table(version, **shape)}, **shape)) == NAMES


def test_gos_table_is_found_where_a_c_linker_has_put_it_and_left_its_pointer_to_the_loader(tmp_path):
    decoy = table()[:8] + b"\xff" * 120
    relocation = struct.pack("<3Q", DATA + len(decoy) + 24, 8, GO_TEXT)
    sections = {".data.rel.ro": decoy + table(text=0), ".rela.dyn": relocation, ".go.buildinfo": b"go"}
    assert names_in(tmp_path, elf(sections)) == NAMES


def test_the_newest_go_tells_the_start_of_its_code_in_its_module_and_it_is_never_guessed(tmp_path):
    sections = {".gopclntab": table(text=0)}
    assert names_in(tmp_path, elf(sections | {".go.module": struct.pack("<176xQ", GO_TEXT)})) == NAMES
    assert all(name.startswith("app+") for name in names_in(tmp_path, elf(sections)))


@pytest.mark.parametrize(
    "content", [table(text=BASE - 8), go_table(16, FUNCTIONS[::-1], GO_TEXT + 0x80), b"\xf2" + table()[1:]]
)
def test_a_table_that_is_misplaced_out_of_order_or_of_a_later_layout_names_nothing(tmp_path, content):
    names = names_in(tmp_path, elf({".gopclntab": content}), [BASE + 4, GO_TEXT + 0x44])
    assert all(name.startswith("app+") for name in names)


def test_debugdata_adds_to_the_other_symbols_unless_it_is_cut_or_too_large(tmp_path, monkeypatch):
    packed = lzma.compress(elf({}, [("hidden", TEXT, 16)]))

    def names(data):
        return names_in(tmp_path, elf({".gnu_debugdata": data}, [("shown", TEXT + 16, 16)]), [TEXT, TEXT + 17])

    assert names(packed) == ["hidden", "shown"]
    assert names(packed[:-20]) == ["app+0x1000", "shown"]
    monkeypatch.setattr(
        "analyses.symbols.files.debug_files.Limit",
        type("Less", (), {"SYMBOL_FILE_BYTES": Limit.SYMBOL_BYTES, "SYMBOL_BYTES": 99}),
    )
    assert names(packed) == ["app+0x1000", "shown"]


@pytest.mark.parametrize("folder", ["opt", "opt/.debug", "usr/lib/debug/opt"])
def test_a_debug_link_is_followed_if_its_checksum_fits(tmp_path, library, folder):
    debug, own = Path(install(tmp_path, library.path, f"{folder}/app.dbg")), install(tmp_path, library.path)
    output("objcopy", "--only-keep-debug", "--remove-section=.note.gnu.build-id", debug)
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", own)
    assert named(tmp_path, [library.at("hidden")], library.mapped()) == (["hidden"], "")
    debug.write_bytes(debug.read_bytes().replace(b"hidden", b"hodden"))
    assert named(tmp_path, [library.at("hidden")], library.mapped())[0] == [library.start("hidden")]


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_debug_file_of_a_terabyte_is_not_read_for_its_checksum(tmp_path, library, has_build_id):
    debug, own = install(tmp_path, library.path, "opt/app.dbg"), install(tmp_path, library.path)
    output("objcopy", "--only-keep-debug", *["--remove-section=.note.gnu.build-id"] * (not has_build_id), debug)
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", own)
    os.truncate(debug, 1 << 40)
    names = named(tmp_path, [library.at("hidden")], library.mapped())[0]
    os.truncate(debug, 0)
    assert names == ["hidden" if has_build_id else library.start("hidden")]


def test_a_note_that_claims_gigabytes_is_passed_over(tmp_path):
    note = struct.pack("<III", 4, 2**32 - 8, 5) + b"GNU\0"  # of properties, which would be parsed one by one
    (path := tmp_path / "app").write_bytes(elf({".note.gnu.build-id": note + bytes(64)}))
    os.truncate(path, 1 << 32)
    found = read_build_id(path)
    path.write_bytes(elf({}, build_id="ab" * 20))
    assert (found, read_build_id(path)) == ("", "ab" * 20)


def test_a_missing_file_is_the_first_thing_to_mend_though_more_addresses_lie_nowhere(tmp_path, library):
    assert "was not found" in named(tmp_path, [library.at("shown"), 0x200000, 0x300000], library.mapped())[1]
    install(tmp_path, library.path)
    assert "--copy-stacks" in named(tmp_path, [library.at("shown"), 0x200000], library.mapped())[1]


def test_a_debug_link_to_another_build_is_not_followed(tmp_path, library):
    debug, own = install(tmp_path, build(tmp_path, 2).path, "opt/app.dbg"), install(tmp_path, library.path)
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", own)
    assert named(tmp_path, [library.at("hidden")], library.mapped())[0] == [library.start("hidden")]


def test_all_addresses_of_a_function_with_no_name_are_shown_as_its_start(tmp_path, library):
    output("strip", install(tmp_path, library.path))
    addresses = [library.at("hidden"), library.at("hidden") + 7, LIBRARY_BASE + library.symbols["shown"]]
    assert named(tmp_path, addresses, library.mapped())[0] == [library.start("hidden")] * 3


@pytest.mark.parametrize(
    ("variable", "folder"),
    [("DEBUGINFOD_CACHE_PATH", ""), ("XDG_CACHE_HOME", "debuginfod_client"), ("HOME", ".debuginfod_client_cache")],
)
def test_debuginfods_cache_serves_if_the_build_id_fits(
    tmp_path, tmp_path_factory, library, monkeypatch, variable, folder
):
    monkeypatch.setenv(variable, str(home := tmp_path_factory.mktemp("home")))
    (kept := home / folder / library.build_id).mkdir(parents=True)
    arguments = [library.at("hidden")], library.mapped(build_id=library.build_id)
    shutil.copy(build(tmp_path, 2).path, kept / "debuginfo")
    assert named(tmp_path, *arguments)[0] == [library.offset("hidden")]
    output("objcopy", "--only-keep-debug", library.path, kept / "debuginfo")
    assert named(tmp_path, *arguments) == (["hidden"], "")


def test_with_no_build_id_a_copy_must_at_least_have_the_size_that_was_mapped(tmp_path):
    (tmp_path / "symfs").mkdir()
    (tmp_path / "symfs/app").write_bytes(content := elf({}, [("serve", TEXT, 16)]))
    assert named(tmp_path, [TEXT], mapping(100, BASE, loaded_bytes(content), "/app"))[0] == ["serve"]
    names, said = named(tmp_path, [TEXT], mapping(100, BASE, loaded_bytes(content) + 4096, "/app"))
    assert names == ["app+0x1000"] and "another build" in said
