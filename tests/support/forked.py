"""lttui in a process of its own, forked from one that has imported it. Importing is most of what a short run costs.

A test of what is imported, or of how Python finds its streams at the start, needs `subprocess` instead.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from tests.support.needs import ROOT
from tests.support.polling import is_ready


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen([sys.executable, "-m", "tests.support.fork_server"], stdin=theirs, cwd=ROOT)
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


class Forked:
    """Acts as a `subprocess.Popen` in a session of its own. `streams` are three descriptors."""

    def __init__(self, command, streams, env=None, limits=None, is_controlling=False):
        assert command[0] == sys.executable and command[1] in ("-m", "-c")
        environment = dict(os.environ if env is None else env)
        request = pickle.dumps(([str(word) for word in command[1:]], environment, limits or {}, is_controlling))
        reading, writing = os.pipe()
        socket.send_fds(_server(), [request], [writing, *streams])
        os.close(writing)
        self._report = os.fdopen(reading, "rb", buffering=0)
        self.args, self.pid, self.returncode = command, int(self._report.readline()), None

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if timeout is not None and not is_ready(self._report, timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._report:
                self.returncode = int(self._report.readline())
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Piped(Forked):
    """With a pipe for each of its streams."""

    def __init__(self, command, env=None, limits=None):
        (given, to_give), (out, out_end), (err, err_end) = os.pipe(), os.pipe(), os.pipe()
        super().__init__(command, [given, out_end, err_end], env, limits)
        for descriptor in (given, out_end, err_end):
            os.close(descriptor)
        self.stdin, self.stdout, self.stderr = os.fdopen(to_give, "wb"), os.fdopen(out, "rb"), os.fdopen(err, "rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()
        self.wait()

    def communicate(self, input=b""):
        with ThreadPoolExecutor(2) as pool, self.stdin:
            out, err = pool.submit(self.stdout.read), pool.submit(self.stderr.read)
            self.stdin.write(input)
        return out.result(), err.result()


def run_forked(command, input=b"", **limits):
    """As `subprocess.run` with its output captured as text, under resource limits such as `nofile=1024`."""
    with Piped(command, limits=limits) as process:
        out, err = process.communicate(input)
    return subprocess.CompletedProcess(command, process.returncode, out.decode(), err.decode())
