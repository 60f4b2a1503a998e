"""Imports lttui once, and forks a process for each request of `tests.support.forked`, until its input ends."""

import atexit
import fcntl
import gc
import importlib
import os
import pickle
import resource
import runpy
import socket
import sys
import termios
import threading

# What lttui sets before it imports NumPy and Textual.
_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "TEXTUAL_FPS": "1000"}
_MODULES = [
    "analyses.derived.calls.building",
    "analyses.detect.gate",
    "analyses.detect.lookup",
    "analyses.export.chrome",
    "analyses.index.build",
    "analyses.opening",
    "analyses.sources.finding.archive",
    "analyses.sources.formats.ctf.listing",
    "analyses.sources.formats.ctf.session",
    "analyses.symbols.naming",
    "system_calls.tables.i386",
    "tui.app.explorer",
    "tui.app.launch",
    "tui.live.launch",
    "tui.main",
    "tui.panes.cpus.timeline",
    "tui.panes.triage.incidents",
    "tui.reports.info",
    "tui.reports.triage",
]
_LARGEST_REQUEST = 1 << 20


def serve():
    """Returns in each new process, with its request. A process in between reports its pid and then its status."""
    children = []
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            request, descriptors, *_ = socket.recv_fds(requests, _LARGEST_REQUEST, 4)
            if not request:
                for child in children:
                    os.waitpid(child, 0)  # so that `time` counts them
                os._exit(0)
            children.append(os.fork())
            if children[-1] == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
    report, *streams = descriptors
    pid = os.fork()
    for number, stream in enumerate(streams):
        if pid == 0:
            os.dup2(stream, number)
        os.close(stream)
    if pid == 0:
        os.close(report)
        return pickle.loads(request)
    os.write(report, b"%d\n" % pid)
    os.write(report, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def become(arguments, environment, limits, is_controlling):
    """Goes on as `python -m` or `python -c` would."""
    os.setsid()
    if is_controlling:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.environ.clear()
    os.environ.update(environment)
    for name, value in limits.items():
        resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), (value, value))
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, closefd=False)
    option, program, *sys.argv[1:] = arguments
    if option == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def leave(status):
    """As Python's own exit, but for taking the modules apart. In a fork, that copies every page that they lie in."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    gc.disable()
    os.environ.update(_SETTINGS)
    for module in _MODULES:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    try:
        become(*serve())
    except SystemExit as ending:
        if isinstance(ending.code, int):
            leave(ending.code)
        raise
