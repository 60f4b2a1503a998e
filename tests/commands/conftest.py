import csv
import io
import json
import os
import sys
import time
from dataclasses import dataclass
from functools import lru_cache
from unittest import mock

import pytest

from analyses.locating import Options
from analyses.opening import open_trace
from tests.support.needs import BUNDLED, ROOT
from tests.support.sharing import is_patching
from tui.main import run
from tui.target import Target

TOUR = BUNDLED / "tour"
PROGRAM = [sys.executable, "-m", "tui"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        return self.json["rows"]

    @property
    def csv(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def error(self):
        """Bad input gets one line, status 2 and no output."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        assert self.err.startswith("lttui: ")
        return self.err


open_once = lru_cache(maxsize=16)(open_trace)


def open_sharing(target, open_afresh=Target.open):
    is_shared = target.path.parent == BUNDLED and target.options == Options()
    with mock.patch("analyses.opening.open_trace", open_once if is_shared else open_trace):
        return open_afresh(target)


@pytest.fixture
def lttui(capsys, monkeypatch, request):
    """Runs a command line in this process. Tests of the process itself start PROGRAM."""
    if not is_patching(request):
        monkeypatch.setattr(Target, "open", open_sharing)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)

    def run_captured(*arguments):
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run_captured


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()
