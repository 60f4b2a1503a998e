"""The recipes, run by real shells. The tracers are stand-ins, and the real ones are not on the PATH."""

import subprocess

import pytest

from tests.support.needs import program
from tests.support.terminal import Terminal

# Each logs its arguments, and fails if they match the pattern in FAILS.
_START = '#!/bin/sh\necho "${0##*/} $*" >> log\ncase "$*" in $FAILS) echo refused >&2; exit 1;; esac\n'
_WRITES = 'for word; do [ "$last" != -o ] || echo data >"$word"; last=$word; done\n'
STAND_INS = {
    "lttng": _START + 'case $1 in create) mkdir "$2";; esac\n',
    "perf": _START + _WRITES,
    "trace-cmd": _START + _WRITES,
    "sleep": _START + '[ -z "$WAITS" ] || { echo waiting; read line; }\n',
}


@pytest.fixture
def path(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, script in STAND_INS.items():
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    for name in ("cat", "date", "find", "mkdir", "setsid", "sh", "tr", "uname"):
        (folder / name).symlink_to(program(name))
    return str(folder)


@pytest.fixture
def pipe(lttui, tmp_path, path):
    """As `lttui recipe | sh`."""

    def run(options="", fails=""):
        script, environment = lttui("recipe", *options.split()).out, {"PATH": path, "FAILS": fails}
        return subprocess.run(
            [program("sh")], input=script, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(("fails", "has_groups"), [("", True), ("*--all-cgroups*", False)])
def test_perf_records_cgroups_where_it_can(pipe, tmp_path, fails, has_groups):
    assert pipe("--perf", fails).returncode == 0
    assert ("--all-cgroups" in (tmp_path / "log").read_text().splitlines()[-1]) == has_groups


def steps(folder):
    """The second word of each command that ran, with repeats left out."""
    return " ".join(dict.fromkeys(line.split()[1] for line in (folder / "log").read_text().splitlines()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "create enable-channel enable-event start 5 stop destroy"),
        ("--snapshot --seconds 9", "create enable-channel enable-event start 9 regenerate snapshot stop destroy"),
        ("--perf", "stat record"),
        ("--perf --snapshot --level scheduler", "record"),
        ("--ftrace", "record"),
    ],
)
def test_a_recipe_records_and_names_the_trace(pipe, tmp_path, options, expected):
    result = pipe(options)
    (trace,) = tmp_path.glob("lttui-*")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"Now run: lttui {trace.name}\n", "")
    assert steps(tmp_path) == expected


@pytest.mark.parametrize(
    ("options", "fails", "expected"),
    [
        ("", "create*", "create"),  # the session may be somebody else's
        ("--snapshot", "create*", "create"),
        ("", "enable-channel*", "create enable-channel destroy"),
        ("", "start*", "create enable-channel enable-event start stop destroy"),
        ("--snapshot", "snapshot*", "create enable-channel enable-event start 5 regenerate snapshot stop destroy"),
        ("--perf", "*", "stat record"),
        ("--ftrace", "*", "record"),
    ],
)
def test_a_step_that_fails_ends_the_recipe_and_only_its_own_session(pipe, tmp_path, options, fails, expected):
    result = pipe(options, fails)
    assert (result.returncode, result.stdout, steps(tmp_path)) == (1, "", expected)
    assert "No trace was made" in result.stderr


def test_an_event_that_the_kernel_lacks_does_not_end_the_recipe(pipe):
    assert "Now run" in pipe(fails="*x86_irq_vectors*").stdout


def test_perf_is_not_asked_for_a_newer_event_that_the_kernel_lacks(pipe, tmp_path):
    assert "Now run" in pipe("--perf", "stat*lock:*").stdout
    record = (tmp_path / "log").read_text().splitlines()[-1]
    assert "tcp_retransmit_skb" in record and "lock:" not in record.replace("block:", "")


@pytest.mark.parametrize(("options", "suffix"), [("--tracefs", "txt"), ("--ftrace --snapshot", "dat")])
def test_a_buffer_of_its_own_is_set_up_saved_and_removed(lttui, tmp_path, path, options, suffix):
    """A folder stands in for tracefs, and for the kernel a `mkdir` that fills it."""
    (tmp_path / "tracing/instances").mkdir(parents=True)
    events = ["sched/sched_switch", "irq_vectors/local_timer_entry", "kmem/kmalloc"]
    each = f'{program("mkdir")} -p "$1/events/$e" "$1/options"; : >"$1/events/$e/enable"'
    fills = f"for e in {' '.join(events)}; do {each}; done"
    for name, script in {"mkdir": f'{fills}; echo text >"$1/trace"', "rmdir": 'echo "rmdir $1" >>log'}.items():
        (tmp_path / "bin" / name).unlink(missing_ok=True)
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    script = lttui("recipe", *options.split()).out.replace("/sys/kernel", str(tmp_path))
    done = subprocess.run(
        [program("sh")], input=script, env={"PATH": path}, cwd=tmp_path, capture_output=True, text=True
    )
    (buffer,) = (tmp_path / "tracing/instances").iterdir()
    assert (done.stdout, done.stderr) == (f"Now run: lttui {buffer.name}.{suffix}\n", "")
    assert [(buffer / "events" / event / "enable").read_text() for event in events] == ["1\n", "1\n", ""]
    assert (buffer / "tracing_on").read_text() == "0\n" and (tmp_path / "log").read_text().endswith(f"rmdir {buffer}\n")


def pasted(text, folder, **environment):
    terminal = Terminal([program("bash"), "--norc"], size=(200, 100), PS1="prompt> ", HISTFILE="", **environment)
    return terminal.wait_for("prompt>").type(f"\x1b[200~cd '{folder}'\n{text}\x1b[201~\r")


def test_a_pasted_recipe_that_fails_leaves_the_shell_open(lttui, tmp_path, path):
    with pasted(lttui("recipe").out, tmp_path, PATH=path, FAILS="create*") as shell:
        assert shell.wait_for("\nNo trace was made").type("exit 7\r").status == 7
    assert steps(tmp_path) == "create"


def test_ctrl_c_in_a_pasted_recipe_keeps_the_trace(lttui, tmp_path, path):
    with pasted(lttui("recipe").out, tmp_path, PATH=path, WAITS="yes") as shell:
        shell.wait_for("\nwaiting").type("\x03").wait_for("Now run: lttui lttui-")
    assert steps(tmp_path).endswith("start 5 stop destroy")
