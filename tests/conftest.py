import fcntl
import gc
import os
import signal
from contextlib import suppress
from functools import cache
from itertools import count

import pytest

from analyses.base.folders import remove_tree
from analyses.index.cache import Cache, holding
from analyses.locating import Options
from analyses.native import memory
from analyses.opening import open_trace
from tests.guest.common import IS_GUEST
from tests.support.needs import trace_path
from tui import collector

SMALL_ENTRY_BYTES, MOST_SMALL_ENTRIES = 150_000, 20

_numbers = count()

collect_ignore = [] if IS_GUEST else ["guest"]

# A shell's background job and nohup ignore these, and so would the processes that tests send them to.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)

memory.reuse_memory_for_long()
# Giving the heap back after each of thousands of indexes more than doubles the page faults.
memory.give_memory_back = lambda: None

collector.collect_rarely()


def pytest_collection_finish():
    gc.freeze()  # or each full collection goes over every module and test


def pytest_runtest_logfinish():
    gc.collect(0)  # what the test has left is still in the processor's cache, and the next one can use its memory


@pytest.fixture(autouse=True)
def no_real_recording(monkeypatch):
    monkeypatch.setattr(
        "analyses.record.perf_events.calls.perf_event_open", lambda *_: pytest.fail("tests record only in a guest")
    )


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    """Building an index lists every entry in the cache, so those of small traces are removed when they are many."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    yield folder
    gc.collect(1)  # a trace keeps its entry locked
    small = [entry for entry in Cache(folder / "lttui").entries() if entry.size < SMALL_ENTRY_BYTES]
    if len(small) > MOST_SMALL_ENTRIES:
        for entry in small:
            with suppress(BlockingIOError), holding(entry.path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove_tree(entry.path)


@pytest.fixture(autouse=True)
def private_folders(shared_cache, monkeypatch):
    """No test touches the user's cache or bookmarks. Indexes are shared between tests; bookmarks are not."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    monkeypatch.setenv("XDG_STATE_HOME", f"{shared_cache.parent}/state/{next(_numbers)}")


@pytest.fixture(scope="session")
def recorded():
    """Opens a bundled or corpus trace by its name."""
    return cache(lambda name: open_trace(trace_path(name), Options()))


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests of terminals and signals spend much of their time waiting."""
    return len(os.sched_getaffinity(0)) + 1
