from contextlib import ExitStack
from functools import lru_cache

import pytest

from tests.app.driver import Driver
from tests.support.sharing import is_patching
from tui.state import session

remembered_triage = lru_cache(maxsize=32)(session._triage)  # every app begins with one, and most on the same trace


@pytest.fixture
def explore(monkeypatch, request):
    """Starts the app on a trace. Starting another closes the one before."""
    is_sharing = not is_patching(request)
    if is_sharing:
        monkeypatch.setattr(session, "_triage", remembered_triage)
    with ExitStack() as stack:

        def start(*arguments, **options):
            stack.close()
            return stack.enter_context(Driver(*arguments, is_sharing=is_sharing, **options))

        yield start
