"""What some tests need beyond the checkout. Without it they skip, except in CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUNDLED = ROOT / "traces"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or missing(f"the program {name}")


def trace_path(name):
    """A bundled trace, or one from the corpus folder that LTTUI_CORPUS names."""
    for folder in (BUNDLED, os.environ.get("LTTUI_CORPUS")):
        if folder and Path(folder, name).is_dir():
            return Path(folder, name)
    return missing(f"the trace {name} in the folder that LTTUI_CORPUS names")
