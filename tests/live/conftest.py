from contextlib import ExitStack

import pytest

from tests.live.driver import LiveDriver
from tests.recording.conftest import kernel, lttui, root  # noqa: F401


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Starts the live view, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(LiveDriver(*arguments, **options))
