"""Runs a program on a pseudo-terminal, and keeps the screen that its output would draw."""

import fcntl
import os
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pyte

from tests.support.forked import Forked
from tests.support.needs import ROOT
from tests.support.polling import is_ready

LTTUI = [sys.executable, "-m", "tui"]
_GIVE_UP_S = 120
_SETTINGS = ("COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "PYTHONIOENCODING", "TMUX")


class Terminal:
    def __init__(self, command, size=(80, 24), is_controlling=True, is_forked=False, **environment):
        self._master, self._slave = os.openpty()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._drawn, self._text = 0, ""
        self.output = bytearray()
        self.resize(*size)
        self._modes = termios.tcgetattr(self._master)
        inherited = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
        self.last_byte_at = self.started_at = time.perf_counter()
        env = {**inherited, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **environment}
        if is_forked:
            self.process = Forked(command, [self._slave] * 3, env, is_controlling=is_controlling)
        else:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
            setsid = ["setsid", *(["--ctty"] if is_controlling else [])]
            self.process = subprocess.Popen([*setsid, *command], cwd=ROOT, env=env, **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            os.close(self._slave)
        self._master = None

    def resize(self, width, height):
        self._screen.resize(height, width)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def type(self, keys):
        os.write(self._master, keys.encode())
        return self

    def read(self, seconds):
        """Whether anything came within that time."""
        if self._master is None or not is_ready(self._master, seconds):
            return False
        self.output += os.read(self._master, 1 << 20)
        self.last_byte_at = time.perf_counter()
        return True

    def bytes_until_quiet(self, seconds=0.5):
        before = len(self.output)
        while self.read(seconds):
            pass
        return len(self.output) - before

    @property
    def text(self):
        self._stream.feed(bytes(self.output[self._drawn :]))
        self._drawn = len(self.output)
        if self._screen.dirty:  # pyte is slow to join its cells
            self._screen.dirty.clear()
            self._text = "\n".join(line.rstrip() for line in self._screen.display)
        return self._text

    def wait_until(self, condition):
        deadline = time.monotonic() + _GIVE_UP_S
        while not condition():
            has_ended = self.process.poll() is not None
            assert self.read(0.02) or condition() or not (has_ended or time.monotonic() > deadline), self.text
        return self

    def wait_for(self, text):
        return self.wait_until(lambda: text in self.text)

    @property
    def status(self):
        """Waits for the program to end."""
        deadline = time.monotonic() + _GIVE_UP_S
        while self.process.returncode is None:
            assert time.monotonic() < deadline, self.text
            with suppress(subprocess.TimeoutExpired):
                self.read(0) or self.process.wait(0.01)
        self.bytes_until_quiet(0)
        return self.process.returncode

    @property
    def is_restored(self):
        """The line discipline, the main screen, the cursor, the mouse and pasting are as the shell left them."""
        last = self.output.rfind
        are_off = all(last(b"\x1b[?%dl" % mode) >= last(b"\x1b[?%dh" % mode) for mode in (1049, 1000, 1003, 2004))
        return are_off and last(b"\x1b[?25h") >= last(b"\x1b[?25l") and termios.tcgetattr(self._master) == self._modes
