"""What runs inside the guest. Nothing here may record any other kernel."""

import json
import subprocess
import sys
from pathlib import Path

IS_GUEST = "lttui.guest" in Path("/proc/cmdline").read_text().split()
LTTUI = [sys.executable, "-m", "tui"]


def start_recorder(*options, before=(), **settings):
    """Returns once it records."""
    assert IS_GUEST
    command = [*before, *LTTUI, "record", *map(str, options)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings)
    process.first_line = next((line for line in process.stderr if "warning" not in line), "")
    return process


def report(name, path, *options):
    return json.loads(subprocess.run([*LTTUI, name, path, "--json", *options], capture_output=True, check=True).stdout)
