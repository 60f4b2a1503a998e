"""A report on a whole trace is printed again from the cache, and only while nothing that it depends on has changed."""

import subprocess
import sys

import pytest

from analyses.index.cache import ADDED
from tests.reading.common import copy_of, lttui, patch, write_busy
from tests.support.needs import ROOT
from tui.main import run

WITHOUT_NUMPY = "import sys; sys.modules['numpy'] = None; from tui.main import main; main()"


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def without_numpy(*arguments):
    command = [sys.executable, "-c", WITHOUT_NUMPY, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def answers(cache):
    return sorted(cache.glob(f"index-*/{ADDED}*"))


@pytest.fixture
def options(tmp_path):
    return write_busy(tmp_path / "trace").kernel, "--cache-dir", tmp_path / "cache"


@pytest.mark.parametrize("words", ["triage", "triage --json", "threads --csv -n 1", "cpus --sort idle", "irqs"])
def test_the_same_command_prints_the_same_without_numpy(options, words):
    first = lttui(*words.split(), *options)
    assert (first.returncode, bool(first.stdout)) == (0, True)
    assert first.stderr or "triage" not in words  # so that warnings are kept too
    assert outcome(without_numpy(*words.split(), *options)) == outcome(first)


@pytest.mark.parametrize("words", ["--json", "-n 1", "--min 0ns", "--cpu 0", "--begin 1ms", "--fail-over 1ns"])
def test_another_question_is_worked_out_afresh(options, words):
    lttui("triage", *options)
    assert "numpy" in without_numpy("triage", *options, *words.split()).stderr


def test_a_gate_fails_every_time(options):
    assert [lttui("triage", *options, "--fail-over", "1us").returncode for _ in range(2)] == [1, 1]


def test_a_change_in_the_trace_or_beside_it_shows(options):
    kernel = options[0]
    lttui("cpus", *options)
    patch(kernel / "c_0", 0, b"oops")
    assert "c_0" in lttui("cpus", *options).stderr
    for name in ("kernel/deeper/c_9", "kallsyms"):
        (kernel.parent / name).parent.mkdir(exist_ok=True)
        (kernel.parent / name).write_bytes((kernel / "c_1").read_bytes())
        assert "numpy" in without_numpy("cpus", *options).stderr
        lttui("cpus", *options)


def test_a_list_of_symbols_that_was_refused_is_tried_again(tmp_path):
    trace = copy_of("tour", tmp_path)
    (trace / "kallsyms").write_text("0000000000000000 T _text\n")
    assert "has only zeros" in lttui("triage", trace, "--cache-dir", tmp_path / "cache").stderr
    assert answers(tmp_path / "cache") == []


def test_a_damaged_answer_is_replaced(options):
    first = lttui("threads", *options)
    [answer] = answers(options[-1])
    whole = answer.read_bytes()
    answer.write_bytes(whole[:-9])
    assert (outcome(lttui("threads", *options)), answer.read_bytes()) == (outcome(first), whole)


def test_only_so_many_are_kept(options, monkeypatch):
    monkeypatch.setattr("analyses.index.answers._MOST_ANSWERS", 2)
    for limit in range(4):
        assert run(["cpus", *map(str, options), "-n", str(limit)]) == 0
    assert len(answers(options[-1])) == 2
