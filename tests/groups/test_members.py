"""Which group a thread is in, over time. Times are in milliseconds."""

from types import SimpleNamespace

import pytest

from analyses.base.errors import TraceError
from analyses.explain.breakdown import named_times
from analyses.model.cgroups.limits import CPU, IO
from analyses.queries.criteria import criteria_in
from analyses.queries.sched.process_tree import process_stats
from analyses.queries.sched.threads import thread_stats
from tests.analysis.plots import keep_waiting
from tests.analysis.stories import ranked
from tests.groups.plots import ID, group_rows, homes, new_scene
from tests.support.scene import DEAD, MS


@pytest.fixture
def scene():
    return new_scene()


def test_a_thread_that_is_seen_in_a_group_was_there_from_its_birth(scene):
    scene.group("/web", "api", time=500).cpus[0].switch(0, "api").switch(10, "other")
    assert homes(scene, "api", 0, 900) == ["web", "web"] and homes(scene, "other", 900) == [None]


def test_before_its_move_a_thread_is_where_it_was_last_seen_or_else_nowhere(scene):
    scene.group("/old", "api", time=-9).group("/init", "api").group("/web", "api", "new", time=500, is_move=True)
    scene.cpus[0].switch(0, "api").switch(10, "new")
    assert homes(scene, "api", 499, 500) == ["init", "web"] and homes(scene, "new", 499, 500) == [None, "web"]


@pytest.mark.parametrize(("moved", "sibling"), [("api", "web"), ("pool", "init")])
def test_a_first_thread_takes_its_process_along_and_another_moves_alone(scene, moved, sibling):
    scene.process("api", "pool", "gc").group("/init", "api").group("/web", moved, time=500, is_move=True)
    scene.cpus[0].switch(1, "api").switch(2, "pool").switch(3, "gc")
    assert homes(scene, "gc", 10, 600) == ["init", sibling]


def test_a_thread_that_is_never_seen_is_where_its_process_is(scene):
    scene.process("api", "pool").group("/web", "api", time=5).cpus[0].switch(1, "api").switch(9, "pool")
    assert homes(scene, "pool", 10) == ["web"]


def test_descendants_are_born_where_their_parents_were_then(scene):
    scene.group("/init", "sh").group("/web", "sh", time=50, is_move=True)
    cpu = scene.cpus[0].switch(0, "sh").fork(10, "early").fork(60, "late").switch(70, "late").switch(71, "early")
    cpu.fork(80, "child").switch(81, "child").fork(82, "grandchild").switch(83, "grandchild")
    assert homes(scene, "grandchild", 90) + homes(scene, "late", 90) == ["init", "web"]


def test_a_child_that_is_cloned_into_a_group_is_there_from_its_birth(scene):
    scene.group("/init", "systemd").group("/web", "api", time=30)
    scene.cpus[0].switch(0, "systemd").fork(10, "api").switch(20, "api")
    assert homes(scene, "api", 11) == ["web"]


def test_a_tid_that_is_used_again_has_neither_the_group_nor_the_inner_pid_of_its_last_holder(scene):
    scene.group("/web", "old").group("/cron", "cron").groups.see_inner_pid(scene.ns(-1), scene.tids["old"], 1)
    scene.tids["new"] = scene.tids["old"]
    scene.cpus[0].dump(0, "old", 0).switch(0, "old").exit(5).switch(5, "cron", DEAD).fork(50, "new").switch(60, "new")
    trace = scene.build()
    found = {row.comm: (row.group, row.inner_pid) for row in thread_stats(trace, trace.whole)}
    assert (found["old"], found["new"]) == (("web", 1), ("cron", None))


def test_all_threads_of_a_process_have_its_inner_pid_unless_that_is_the_host_s(scene):
    scene.process("api", "pool").process("sshd").cpus[0].switch(1, "api").switch(2, "pool").switch(3, "sshd")
    scene.groups.see_inner_pid(scene.ns(-1), scene.tids["api"], 7)
    scene.groups.see_inner_pid(scene.ns(-1), scene.tids["sshd"], scene.tids["sshd"])
    trace = scene.build()
    found = {row.comm: row.inner_pid for row in thread_stats(trace, trace.whole)}
    assert (found["api"], found["pool"], found["sshd"]) == (7, 7, None)


def test_a_container_s_process_is_one_row_even_if_its_first_thread_slept_through_the_trace(scene):
    scene.group("/web", "http", "gc").groups.see_inner_pid(scene.ns(-1), 900, 1)
    scene.cpus[0].dump(0, "http", 0, process=900).dump(0, "gc", 0, process=900)
    scene.cpus[0].switch(1, "http").exit(2).switch(2, "gc", DEAD).exit(3).switch(3, None, DEAD)
    trace = scene.build()
    (row,) = process_stats(trace, trace.whole)
    assert (row.pid, row.inner_pid, row.group, row.threads, row.end_ns) == (900, 1, "web", 2, None)


def test_with_version_1_the_owner_is_the_deepest_group_and_each_controller_has_its_own(scene):
    scene.groups.controllers |= {1: ["name=systemd"], 2: ["cpu", "cpuacct"], 3: ["blkio"]}
    for hierarchy, path in enumerate(["/system.slice/db.service", "/system.slice", "/slow"], 1):
        scene.group(path, "db", hierarchy=hierarchy)
    scene.cpus[0].switch(0, "db")
    found = [homes(scene, "db", 5, controller=controller)[0] for controller in (None, CPU, IO)]
    assert found == ["db.service", "system.slice", "slow"]


def test_with_version_1_a_group_has_the_limits_of_all_its_hierarchies(scene):
    path = f"/docker/{ID}"
    scene.group(path, "db").cpus[0].switch(0, "db")
    scene.groups.set((2, path), 0, 0, {"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000"})
    scene.groups.set((4, path), 0, 1, {"memory.limit_in_bytes": "4096"})
    row = group_rows(scene)[ID[:12]]
    assert (row.quota_cpus, row.memory_max_bytes) == (0.5, 4096)


def test_a_limit_ends_when_its_controller_is_turned_off(scene):
    scene.group("/web", "api").limits("/web", {"cpu.max": "50000 100000"}).limits("/web", {}, time=500)
    scene.cpus[0].switch(0, "api")
    assert [group_rows(scene, end=end)["web"].quota_cpus for end in (400, 600)] == [0.5, None]


def test_past_the_limit_threads_have_no_group_and_a_warning_says_so(scene, monkeypatch):
    monkeypatch.setattr("analyses.model.cgroups.log.Limit", SimpleNamespace(GROUP_ROWS=1, GROUP_NOTES=9))
    scene.group("/init", "api").group("/web", "api", time=5, is_move=True).cpus[0].switch(0, "api")
    assert homes(scene, "api", 10) == [None] and "more on cgroups than" in scene.build().facts.warnings[0]


@pytest.fixture
def mover(scene):
    """`job` goes from init to web/jobs at 500. It is late once in each."""
    scene.group("/init", "job").group("/web/jobs", "job", time=500, is_move=True).group("/web", "api")
    keep_waiting(scene.cpus[0], 100, "job", 50)
    keep_waiting(scene.cpus[0], 700, "job", 40)
    scene.cpus[0].wake(800, "job").switch(800, "job").switch(803, None)
    scene.cpus[1].switch(0, "job").switch(3, "api").switch(13, None)
    return scene


def test_a_group_s_times_are_those_of_its_own_threads_while_they_were_there(mover):
    found = {name: (row.threads, row.running_ns // MS, row.waiting_ns // MS) for name, row in group_rows(mover).items()}
    assert found == {"web": (1, 10, 0), "init": (1, 4, 50), "jobs": (1, 4, 40)}
    assert group_rows(mover)["web"].tree_running_ns == 14 * MS and set(group_rows(mover, end=400)) == {"web", "init"}


@pytest.mark.parametrize(
    ("group", "delay", "life", "listed"),
    [("init", 50, (0, 500), {"init"}), ("web", 40, (500, 1000), {"jobs"})],
)
def test_a_filter_takes_subgroups_and_only_the_time_in_them(mover, group, delay, life, listed):
    trace, filters = mover.build(), {"groups": [group], "threads": ["job"]}
    assert [one.worst.wait.length // MS for one in ranked(mover, **filters).findings] == [delay]
    assert [(one.begin // MS, one.end // MS) for one in named_times(trace, trace.whole, ["job"], [], [group])] == [life]
    assert set(group_rows(mover, **filters)) == listed
    assert bool(criteria_in(trace, **filters).threads_in(trace.range(0, 400 * MS))) == (group == "init")


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({"groups": ["JOB"]}, "no group has the name or path 'JOB'; did you mean jobs?"),
        ({"groups": ["wep"]}, "did you mean web?"),
        ({"groups": ["zzz"]}, "lists them"),
        ({"groups": ["init"], "threads": ["api"]}, "no such thread of the trace is in the group init"),
        ({"groups": ["empty"]}, "no thread of the trace is in the group empty"),
    ],
)
def test_a_filter_that_nothing_can_pass_is_an_error(mover, filters, problem):
    with pytest.raises(TraceError) as raised:
        criteria_in(mover.group("/empty").build(), **filters)
    assert problem in str(raised.value)
