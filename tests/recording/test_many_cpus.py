"""Large machines, under the usual limit of 1,024 open files. The stand-in's descriptors are real."""

import resource
from pathlib import Path
from types import SimpleNamespace

import pytest

from analyses.record.notes import open_files
from tests.reading.common import opened
from tests.recording.test_flight import STALL

USUAL = 1024
_NEEDED = 12_000  # for 256 CPUs


def limits():
    return resource.getrlimit(resource.RLIMIT_NOFILE)


def set_online(root, cpus):
    (root / "sys/devices/system/cpu/online").write_text(f"0-{cpus - 1}\n")


@pytest.fixture(autouse=True)
def usual_limit(kernel):
    """Beside what earlier tests have left open."""
    (soft, hard), usual = limits(), USUAL + len([*Path("/proc/self/fd").iterdir()])
    if hard < usual + _NEEDED:
        pytest.skip(f"needs a hard limit of {usual + _NEEDED} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (usual, hard))
    yield
    left = limits()
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert left == (usual, hard) and not kernel.open_events


def pretend_hard_limit(monkeypatch, may_rise):
    """It is the soft one. The real one could not be raised again."""
    hard = limits()[0]

    def set_limits(kind, wanted):
        if wanted[1] > hard and not may_rise:
            raise ValueError("not allowed to raise maximum limit")
        assert wanted[0] <= wanted[1]
        resource.setrlimit(kind, (wanted[0], limits()[1]))

    fake = SimpleNamespace(
        RLIMIT_NOFILE=resource.RLIMIT_NOFILE, getrlimit=lambda _: (limits()[0], hard), setrlimit=set_limits
    )
    monkeypatch.setattr(open_files, "resource", fake)


@pytest.mark.parametrize("cpus", [64, 256])
@pytest.mark.parametrize("options", [[], ["--when", "50ms"]], ids=["plain", "flight"])
def test_it_records_with_the_kernels_names_in_256_mib_of_buffers(lttui, kernel, root, cpus, options):
    set_online(root, cpus)
    result = lttui("record", "--seconds", 3.15, "-o", "a.data", *options)
    assert result.status == 0 and STALL in result.out and "none lost" in result.err and "no names" not in result.err
    assert opened(Path("a.data")).function_name(0xFFFFFFFF81000009) == "_stext"
    assert max(kernel.opened) > USUAL  # which is also select()'s limit
    assert len(kernel.buffers) == cpus and sum(buffer.size for buffer in kernel.buffers.values()) == 256 << 20


def test_a_command_gets_the_users_limit_and_none_of_the_events(lttui, root):
    set_online(root, 64)
    script = "ulimit -Sn >limits; ulimit -Hn >>limits; ls -l /proc/$$/fd >open"
    assert lttui("record", "--seconds", 0.1, "--no-open", "--", "sh", "-c", script).status == 0
    assert tuple(map(int, Path("limits").read_text().split())) == limits()
    assert "perf-event" not in Path("open").read_text()


def test_a_low_hard_limit_is_raised_where_that_is_allowed(lttui, root, monkeypatch):
    set_online(root, 64)
    pretend_hard_limit(monkeypatch, may_rise=True)
    assert lttui("record", "--seconds", 0.1, "--no-open").status == 0


def test_else_it_is_named_and_a_lower_level_fits(lttui, root, monkeypatch):
    set_online(root, 64)
    pretend_hard_limit(monkeypatch, may_rise=False)
    assert f"open files, and the hard limit is {limits()[0]:,}" in lttui("record").error and not [*Path().iterdir()]
    assert lttui("record", "--seconds", 0.1, "--no-open", "--level", "scheduler").status == 0


def test_the_buffers_leave_most_of_the_memory(lttui, kernel, root):
    set_online(root, 64)
    (root / "proc/meminfo").write_text("MemTotal: 4194304 kB\nMemAvailable:   524288 kB\n")
    assert "512 MiB, which is over half of the 512 MiB available" in lttui("record", "--buffer", 8).error
    assert lttui("record", "--seconds", 0.1, "--no-open").status == 0
    assert sum(buffer.size for buffer in kernel.buffers.values()) == 64 << 20


@pytest.mark.parametrize(("before", "after", "new"), [(4, 5, 4), (3, 4, 3)], ids=["new", "back"])
def test_a_cpu_that_comes_online_ends_a_plain_recording(lttui, kernel, root, before, after, new):
    kernel.happenings = [(2.3e9, lambda: set_online(root, before)), (2.6e9, lambda: set_online(root, after))]
    result = lttui("record", "--seconds", 5, "-o", "a.data")
    assert f"ended early, as CPU {new} came online" in result.err and ": 2.50 s" in result.err and STALL in result.out


def test_the_flight_recorder_follows_it(lttui, kernel, root):
    set_online(root, 1)
    kernel.happenings = [(0.1e9, lambda: set_online(root, 4))]
    result = lttui("record", "--when", "150ms", "--seconds", 5, "-o", "a.data")
    assert STALL in result.out and "ended early" not in result.err
    assert [row["cpu"] for row in lttui("cpus", "a.data", "--json").rows] == [0, 1, 2, 3]


def test_it_notices_one_that_went_and_came_back_between_two_looks(lttui, kernel, root):
    (folder := root / "sys/devices/system/cpu/cpu2/topology").mkdir(parents=True)

    def suspend():
        folder.rename(folder.with_name("old"))
        folder.mkdir()

    kernel.happenings = [(1e9, suspend), (2e9, lambda: seen.append(kernel.buffers[2]))]
    kernel.happenings.append((7e9, lambda: seen.append(kernel.buffers[2])))
    seen = []
    assert lttui("record", "--keep", "1s", "--seconds", 7.5).status == 0 and seen[0] is not seen[1]
