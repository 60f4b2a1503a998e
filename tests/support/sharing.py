"""Tests of the app and of commands share the bundled traces, and what has been worked out from them."""

import inspect


def is_patching(request):
    """A test that changes how lttui works must neither get a shared result nor leave one."""
    return "monkeypatch" in inspect.signature(request.function).parameters
