"""Every command of its own that lttui suggests runs as it stands."""

import re
import shlex

import pytest

from tests.support.needs import BUNDLED, ROOT
from tui.commands.group import cli

NEEDS_NO_TRACE = ("record", "live", "recipe", "cache")


@pytest.mark.parametrize(
    "arguments",
    [
        ("triage", "mutex-stacks"),
        ("triage", "perf-sched"),
        ("explain", "mutex-stacks", "--thread", "worker"),
        ("events", "tour", "--name", "nothing"),
        ("threads", "tour", "--thread", "zzzzzz"),
        ("tour", "--json"),
    ],
    ids=" ".join,
)
def test_it_runs_wherever_the_trace_is(lttui, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my traces").symlink_to(BUNDLED)
    result = lttui(*(f"my traces/{word}" if (BUNDLED / word).is_dir() else word for word in arguments))
    suggested = re.findall(r"(?:`|More: )lttui ([^`\n]+)", result.out + result.err)
    assert suggested
    for command in suggested:
        assert lttui(*shlex.split(command)).status == 0, command


def test_the_bundle_names_its_own_file(lttui, monkeypatch):
    monkeypatch.setenv("LTTUI_BUNDLE", "./my lttui")
    assert "More: './my lttui' explain " in lttui("triage", BUNDLED / "mutex-stacks").out
    assert "See `'./my lttui' triage --help`" in lttui("triage", "--nothing").error


def test_no_message_has_a_command_that_lacks_its_trace():
    bare = re.compile(rf"`lttui ({'|'.join(set(cli.commands) - set(NEEDS_NO_TRACE))})\b")
    lines = [line for folder in ("analyses", "tui") for path in (ROOT / folder).rglob("*.py") for line in path.open()]
    assert [line for line in lines if bare.search(line.partition("  # ")[0]) and '"""' not in line] == []
