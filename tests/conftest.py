import signal
from functools import cache

import pytest

from analyses.locating import Options
from analyses.opening import open_trace
from tests.guest.common import IS_GUEST
from tests.support.needs import trace_path

collect_ignore = [] if IS_GUEST else ["guest"]

# A shell's background job and nohup ignore these, and so would the processes that tests send them to.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


@pytest.fixture(autouse=True)
def no_real_recording(monkeypatch):
    monkeypatch.setattr("analyses.record.calls.perf_event_open", lambda *_: pytest.fail("tests record only in a guest"))


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """No test touches the user's cache or bookmarks. Indexes are shared between tests; bookmarks are not."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def recorded():
    """Opens a bundled or corpus trace by its name."""
    return cache(lambda name: open_trace(trace_path(name), Options()))
