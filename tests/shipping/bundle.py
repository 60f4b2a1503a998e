"""The one-file bundle, on a server that has glibc 2.28 and nothing else. `make check-bundle` runs this, as root."""

import ast
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.shipping.test_imports import MODULES, imports_of, nodes_of
from tests.support.needs import BUNDLED, ROOT
from tests.support.terminal import Terminal

BUNDLE = ROOT / "dist/lttui"
ANN = 1234
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Server:
    """A root folder. Each command gets mounts of its own, which end with it."""

    def __init__(self, root):
        self.root = root
        self.mounts = ["-t proc proc proc", "--rbind /dev dev", f"--bind -o ro {shlex.quote(str(BUNDLED))} traces"]
        root.chmod(0o755)
        for folder in ("dev", "etc", "home/ann", "lib64", "opt", "proc", "tmp", "traces", "var/cache", "var/tmp"):
            (root / folder).mkdir(parents=True)
        for folder in ("tmp", "var/tmp"):
            (root / folder).chmod(0o1777)
        os.chown(root / "home/ann", ANN, ANN)
        (root / "etc/passwd").write_text(f"root:x:0:0::/root:\nann:x:{ANN}:{ANN}::/home/ann:\n")
        (glibc,) = ROOT.glob("build/bundle/glibc/*/sysroot/lib64")
        for name in ("ld-linux*", "libc", "libm", "libdl", "librt", "libutil", "libpthread", "libnss_files"):
            shutil.copy(next(glibc.glob(f"{name}.so.?")), root / "lib64")
        (root / "lib").symlink_to("lib64")
        shutil.copy(BUNDLE, root)

    def command(self, *arguments, user=0, program="/lttui"):
        mounts = "".join(f"mount {mount} && " for mount in self.mounts)
        enter = f"unshare --root . --wd /home/ann --setgid {user} --setuid {user}"
        script = f'cd {shlex.quote(str(self.root))} && {mounts}exec {enter} "$@"'
        return ["unshare", "--mount", "sh", "-c", script, "-", str(program), *arguments]

    def start(self, *arguments, user=0, program="/lttui", **variables):
        """HOME is Ann's for root too, as some sudo leaves it."""
        environment = {"PATH": os.environ["PATH"], "HOME": "/home/ann"} | variables
        return subprocess.Popen(self.command(*arguments, user=user, program=program), env=environment, **PIPES)

    def run(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        out, err = process.communicate()
        assert process.returncode == status, err
        return out, err

    def unpack(self, **settings):
        """Gives what it says."""
        out, err = self.run("--version", **settings)
        assert out.startswith("lttui ")
        return err

    def python(self):
        (path,) = self.root.glob("var/cache/lttui-bundle-0/*/bin/lttui")
        return "/" / path.relative_to(self.root)

    def start_reading(self, **variables):
        """Returns once Python runs. It then waits for a trace on its input."""
        process = self.start("triage", "-", **variables)
        while "lttui-bundle" not in str(Path(f"/proc/{process.pid}/exe").readlink()):
            time.sleep(0.01)
        process.stdin.write(" " * 2**20)  # more than a pipe holds
        return process


def unpacking(folder):
    return f"lttui: unpacking into {folder}; later runs skip this\n"


@pytest.fixture
def server(tmp_path):
    yield Server(tmp_path)
    shutil.rmtree(tmp_path)


def test_it_is_small_and_has_the_licence_of_each_part():
    assert BUNDLE.stat().st_size <= 50e6
    parts = {name.split("/")[1].split("-")[0] for name in ZipFile(BUNDLE).namelist() if name.startswith("licences/")}
    assert parts >= {"lttui", "go", "python", "openssl", "libstdcxx", "libgcc", "numpy", "textual"}


def test_it_unpacks_once_and_answers_as_the_checkout_does(server):
    assert server.unpack(user=ANN) == unpacking(f"/home/ann/.cache/lttui-bundle-{ANN}")
    out, err = server.run("triage", "/traces/tour", user=ANN)
    checkout = subprocess.check_output([sys.executable, "-m", "tui", "triage", BUNDLED / "tour"], text=True)
    assert out == checkout.replace(f"lttui explain {BUNDLED}", "/lttui explain /traces") and err == ""

    environment = {"PATH": os.environ["PATH"], "HOME": "/home/ann", "TERM": "xterm-256color"}
    with Terminal(["env", "-i", *map("=".join, environment.items()), *server.command("/traces/tour", user=ANN)]) as ui:
        ui.wait_for("frontend waited")


def test_all_that_lttui_imports_loads_on_that_glibc(server):
    server.unpack()
    not_carried = ("cython", "cpython", "libc.", "posix.", "bt2", "pyarrow", "compression", "_typeshed")
    wanted = {name for module in MODULES for name in (module, *imports_of(module)) if not name.startswith(not_carried)}
    wanted -= {"tui.__main__", "analyses.sources.formats.ctf.bt2_child", "analyses.export.parquet"}
    script = "import os, ssl, sys; list(map(__import__, sys.argv[1:])); print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert server.run("-c", script, *wanted, program=server.python())[0] == "glibc 2.28\n"


def test_its_python_has_each_system_call_and_constant_that_lttui_uses(server):
    server.unpack()
    modules = "os, socket, signal, select, fcntl, mmap, resource, time, errno, termios"
    named = {ast.unparse(node) for module in MODULES for node in nodes_of(module) if isinstance(node, ast.Attribute)}
    used = [name for name in named if name.count(".") == 1 and _is_of_pythons(name, modules.split(", "))]
    assert "os.memfd_create" in used
    script = f"import {modules}; {', '.join(used)}; print(os.write(os.memfd_create('a'), b'abc'))"
    assert server.run("-c", script, program=server.python())[0] == "3\n"


def _is_of_pythons(name, modules):
    """A variable may be called `time` too."""
    module, attribute = name.split(".")
    return module in modules and hasattr(import_module(module), attribute)


def test_root_takes_no_code_from_a_users_folders(server):
    home = server.root / "home/ann"
    for name in ("click.py", "tui.py", "sitecustomize.py", "libm.so.6"):
        (home / name).write_text("raise SystemExit(9)")
    before = set(home.iterdir())
    kept = dict.fromkeys(("XDG_CACHE_HOME", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"), "/home/ann")
    assert server.unpack(**kept) == unpacking("/var/cache/lttui-bundle-0")
    assert "frontend waited" in server.run("triage", "/traces/tour", **kept)[0] and set(home.iterdir()) == before


def test_a_child_gets_the_bundles_modules_and_the_users_command_gets_the_users_variables(server):
    (users_site := server.root / "home/ann/.local/lib/python3.13/site-packages").mkdir(parents=True)
    for path in (server.root / "home/ann/analyses.py", users_site / "usercustomize.py"):
        path.write_text("import os; os._exit(9)")
    given = {"PYTHONPATH": "/home/ann", "LD_LIBRARY_PATH": "/home/ann", "COLOUR": "a=b"}
    with server.start_reading(**given) as running:
        listed = Path(f"/proc/{running.pid}/environ").read_text().split("\0")[:-1]
        running.kill()
    inherited = dict(variable.split("=", 1) for variable in listed)
    assert not {"PYTHONPATH", "LD_LIBRARY_PATH"} & set(inherited)
    script = "import json, analyses.base.invocation as it; print(json.dumps(it.users_environment()))"
    users = json.loads(server.run("-c", script, program=server.python(), **inherited, PYTHONPATH="/home/ann")[0])
    from_the_shell = ("PWD", "OLDPWD", "SHLVL", "_")
    users = {name: value for name, value in users.items() if name not in from_the_shell}
    assert users == given | {"PATH": os.environ["PATH"], "HOME": "/home/ann"}


def test_root_passes_over_each_folder_that_another_user_could_change(server):
    (server.root / "var/cache").chmod(0o775)
    (server.root / "var/tmp/lttui-bundle-0").mkdir(mode=0o700)
    os.chown(server.root / "var/tmp/lttui-bundle-0", ANN, ANN)
    (server.root / "opt").chmod(0o700)
    (server.root / "tmp/lttui-bundle-0").symlink_to("/opt")
    assert server.run("--version", status=2)[1].splitlines()[1:4] == [
        "  /var/cache: other users may write in /var/cache",
        "  /var/tmp: /var/tmp/lttui-bundle-0 is not a private folder of this user",
        "  /tmp: /tmp/lttui-bundle-0 is not a private folder of this user",
    ]
    (server.root / "home/ann/roots").mkdir(mode=0o700)
    assert "/home/ann belongs to another user" in server.run("--version", status=2, LTTUI_UNPACK_DIR="roots")[1]
    assert not [*server.root.glob("opt/*"), *server.root.glob("home/ann/roots/*")]


def test_a_read_only_home_is_passed_over(server):
    server.mounts.append("--bind -o ro home home")
    out, err = server.run("triage", "/traces/tour", user=ANN)
    assert "frontend waited" in out and err.startswith(unpacking(f"/var/tmp/lttui-bundle-{ANN}"))


def test_with_no_folder_that_will_do_it_says_why_and_what_to_do(server):
    server.mounts += ["-t tmpfs -o size=20M small var/cache", "--bind -o ro var/tmp var/tmp"]
    server.mounts += ["--bind -o noexec tmp tmp"]
    lines = server.run("--version", status=2)[1].splitlines()
    assert lines[1] == "  /var/cache: it has only 20 MB free" and lines[2].endswith("read-only file system")
    assert lines[3] == "  /tmp: it is mounted noexec" and lines[5] == "  sudo env LTTUI_UNPACK_DIR=FOLDER /lttui"
    assert server.unpack(LTTUI_UNPACK_DIR="/opt") == unpacking("/opt/lttui-bundle-0")


def test_a_disk_that_fills_meanwhile_is_left_as_it_was(server):
    server.mounts.append("-t tmpfs -o nr_inodes=100 small var/cache")
    with server.start_reading() as running:
        assert not list(Path(f"/proc/{running.pid}/root/var/cache/lttui-bundle-0").iterdir())
        assert running.stderr.readline() == unpacking("/var/cache/lttui-bundle-0")
        assert running.stderr.readline() == unpacking("/var/tmp/lttui-bundle-0")
        running.kill()


def test_of_several_first_runs_one_unpacks(server):
    runs = [server.start("--version") for _ in range(3)]
    assert sorted(run.communicate()[1] for run in runs) == ["", "", unpacking("/var/cache/lttui-bundle-0")]
    assert [run.returncode for run in runs] == [0, 0, 0]


def test_it_mends_what_a_killed_run_or_a_cleaner_left(server):
    with server.start("--version") as killed:
        killed.stderr.readline()
        killed.kill()
    assert "unpacking" in server.unpack()
    next(server.root.glob("var/cache/**/click/core.pyc")).unlink()
    next(server.root.glob("var/cache/**/bin/lttui")).write_bytes(b"\x7fELF")
    assert "unpacking" in server.unpack() and server.unpack() == ""


def test_a_new_version_removes_old_ones_unless_they_run(server):
    own = server.root / "var/cache/lttui-bundle-0"
    with ZipFile(shutil.copy(BUNDLE, server.root / "new"), "a") as new:
        old, new.comment = new.comment.decode(), b"newer"
    with server.start_reading() as running:
        (own / "older/bin").mkdir(parents=True)
        server.unpack(program="/new")
        running.kill()
    assert {path.name for path in own.iterdir()} == {old, "newer"}


def test_a_damaged_copy_says_so(server):
    content = BUNDLE.read_bytes()
    (server.root / "lttui").write_bytes(content[:5_000_000] + bytes(1000) + content[5_001_000:])
    assert "damaged" in server.run("--version", status=2)[1]
    (server.root / "lttui").write_bytes(content[:5_000_000])
    assert "must be whole" in server.run("--version", status=2)[1]
