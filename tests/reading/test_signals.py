"""A signal that the entry point turns into an exception leaves no temporary cache and no child."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from analyses.sources.formats.ctf import bt2_reader
from tests.reading.common import write_busy
from tests.support.forked import Piped
from tests.support.needs import missing
from tests.support.polling import is_ready

PROGRAM = """
import os, pathlib, signal, sys
from analyses.locating import Options
from analyses.opening import open_trace

class Ended(BaseException):
    pass

def end(number, frame):
    raise Ended

def wait(*_):
    print(flush=True)
    sys.stdin.read()

signal.signal(signal.SIGTERM, end)
path, reader, moment = sys.argv[1:]
options = Options(pathlib.Path("/dev/null/unwritable"), reader=reader)
try:
    trace = open_trace(pathlib.Path(path), options, wait if moment == "indexing" else None)
    wait()
except Ended:
    if moment == "indexing":
        os._exit(143)  # so that only the unwinding can have cleaned up
    sys.exit(143)
"""


@contextmanager
def waiting(tmp_path, reader, moment, **environment):
    kernel = write_busy(tmp_path / "trace", rounds=10).kernel
    (tmp_path / "temporary").mkdir()
    command = [sys.executable, "-c", PROGRAM, kernel, reader, moment]
    environment = {**os.environ, "TMPDIR": str(tmp_path / "temporary"), **environment}
    with Piped(command, environment) as program:
        assert program.stdout.readline() and any((tmp_path / "temporary").iterdir())
        yield program


@pytest.mark.parametrize("moment", ["indexing", "open"])
def test_the_temporary_cache_is_removed(tmp_path, moment):
    with waiting(tmp_path, "native", moment) as program:
        program.send_signal(signal.SIGTERM)
        assert (program.wait(), list((tmp_path / "temporary").iterdir())) == (143, [])


def test_the_bt2_child_is_ended(tmp_path):
    """The stand-in for it holds a pipe open, and does not watch its input."""
    os.mkfifo(alive := tmp_path / "alive")
    (python := tmp_path / "python").write_text(f'#!/bin/sh\n[ "$2" = -c ] || exec sleep 60 >"{alive}"\n')
    python.chmod(0o755)
    with waiting(tmp_path, "bt2", "indexing", LTTUI_BT2_PYTHON=str(python)) as program, alive.open("rb") as pipe:
        program.send_signal(signal.SIGTERM)
        assert (program.wait(30), list((tmp_path / "temporary").iterdir())) == (143, [])
        assert is_ready(pipe)


def test_the_bt2_child_gives_up_once_lttui_is_gone(tmp_path):
    python = bt2_reader.find_python() or missing("a Python with bt2")
    kernel = write_busy(tmp_path / "trace", rounds=1000).kernel
    done = subprocess.run([python, "-B", bt2_reader._CHILD, tmp_path, kernel], input=b"", capture_output=True)
    assert (done.returncode, done.stderr, (tmp_path / "metadata").exists()) == (1, b"", False)
