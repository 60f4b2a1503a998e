from contextlib import ExitStack

import pytest

from tests.app.driver import Driver


@pytest.fixture
def explore():
    """Starts the app on a trace. Starting another closes the one before."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            stack.close()
            return stack.enter_context(Driver(*arguments, **options))

        yield start
