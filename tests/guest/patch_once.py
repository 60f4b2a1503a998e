"""Turns on each tracepoint that the recorder opens, for the guest's whole life, and then brings its other CPUs up.

The kernel turns a tracepoint on or off by rewriting its own code, with an `int3` in the place meanwhile. Under QEMU 7.2
another CPU can go on seeing that `int3`, and the guest hangs. One that is already on needs no rewriting.
"""

import subprocess
from pathlib import Path

from analyses.record.levels import STACKS
from analyses.record.perf_events.events import plan_events
from analyses.record.system import System
from tests.guest.common import IS_GUEST


def keep_events_on():
    """perf counts them for one sleeping process, so nothing is recorded. Counting switches rewrites code too."""
    names = [probe.name for probe in plan_events(System(), STACKS).probes if probe.format]
    command = ["perf", "stat", "--event", ",".join([*names, "context-switches"]), "sh", "-c", "echo; sleep infinity"]
    perf = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    assert perf.stdout.readline(), "perf could not open the events"


def keep_a_quota():
    """So do the first CPU quota and the end of the last."""
    groups = Path("/sys/fs/cgroup")
    (groups / "cgroup.subtree_control").write_text("+cpu")
    (groups / "empty").mkdir()
    (groups / "empty/cpu.max").write_text("100000")


if __name__ == "__main__":
    assert IS_GUEST
    keep_events_on()
    keep_a_quota()
    for online in Path("/sys/devices/system/cpu").glob("cpu*/online"):
        online.write_text("1")
