"""Times whole processes. Imports nothing large, since a child's peak memory starts at its parent's."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

OPEN_FILES = 1024


@dataclass
class Case:
    label: str
    command: list
    prepare: Callable = lambda: None  # before each run
    walls: list = field(default_factory=list)
    cpu_times: list = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def seconds(self):
        return median(self.walls)

    @property
    def cpu_seconds(self):
        return median(self.cpu_times)

    def run(self):
        self.prepare()
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            self.walls.append(time.perf_counter() - start)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                errors.seek(0)
                raise SystemExit(f"{self.label} ended with status {process.returncode}:\n{errors.read()[-2000:]}")
        self.cpu_times.append(usage.ru_utime + usage.ru_stime)
        self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * 1024)


def limit_open_files():
    """For this process and all that it starts, and with no way to raise it again."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


def race(cases, runs):
    """The cases take turns, so that other load on the machine slows them alike."""
    for _ in range(runs):
        for case in cases:
            case.run()


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
