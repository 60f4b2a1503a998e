import csv
import io
import json
import os
import sys
import time
from dataclasses import dataclass

import pytest

from tests.support.needs import BUNDLED, ROOT
from tui.main import run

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


@pytest.fixture
def lttui(capsys, monkeypatch):
    """Runs a command line in this process. Tests of the process itself start PROGRAM."""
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
