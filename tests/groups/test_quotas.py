"""Whose CPU quota held a thread back, and who used it up. Times are in milliseconds."""

import pytest

from analyses.model.cgroups.names import Label
from analyses.model.recording import Family
from tests.analysis.plots import fires
from tests.analysis.stories import ranked, row_at
from tests.groups.plots import (
    BACKUP,
    ID,
    SEARCH,
    UID,
    advice_at,
    burns,
    counted,
    group_rows,
    limited,
    new_scene,
    search_is_throttled,
    with_counters,
)
from tests.support.scene import MS, RUNNABLE


@pytest.fixture
def scene():
    return new_scene()


def reason(scene, name="http", time=150):
    return row_at(scene, name, time).summary.partition(": ")[2]


def cause(scene, name="reindex-2", time=150):
    row = row_at(scene, name, time)
    return row.cause_kind, row.cause_group


def test_with_the_counters_a_throttle_is_certain(scene):
    assert reason(with_counters(search_is_throttled(scene))) == (
        "search was throttled for 70.0 ms (99%) by its own CPU quota, which its 2 reindex threads used up"
    )


def test_without_them_it_is_likely_and_the_advice_is_to_check_them(scene):
    assert reason(search_is_throttled(scene), "reindex-2") == (
        "search was likely throttled for 90.0 ms (100%) by its own CPU quota, which its 2 reindex threads used up"
    )
    assert advice_at(scene, "reindex-2", 150).startswith("Check nr_throttled in cpu.stat of /kubepods/search")


def test_version_1_counts_in_nanoseconds_and_has_other_files(scene):
    search_is_throttled(scene).groups.controllers[2] = ["cpu"]
    limited(scene, SEARCH).readings(SEARCH, "cpu.stat throttled_time", {-1: 0, 150: 0, 500: 430 * MS, 1001: 430 * MS})
    assert reason(scene).startswith("search was throttled for 70.0 ms")
    assert "cpu.cfs_quota_us in /kubepods/search" in advice_at(scene, "http", 150)
    assert group_rows(scene)["search"].throttled_ns == 430 * MS


def test_the_incident_is_told_from_a_thread_that_did_not_use_the_quota_up(scene):
    (head,) = ranked(with_counters(search_is_throttled(scene))).incidents
    assert (head.explanation.victim.name, len(head.others)) == ("http", 2)


@pytest.mark.parametrize("has_timers", [True, False])
def test_a_neighbour_that_runs_during_a_throttle_is_not_to_blame(scene, has_timers):
    scene.lacks(*[Family.TIMERS] * (not has_timers)).group(BACKUP, "tar", "gzip")
    assert cause(with_counters(search_is_throttled(scene, then=("tar", "gzip")))) == ("throttled", "search")


def test_a_quota_that_did_not_bite_is_not_to_blame_whatever_the_timers_suggest(scene):
    counted(limited(scene, SEARCH), SEARCH, {}).group(BACKUP, "tar", "gzip").prios.update(tar=139, gzip=139)
    assert cause(search_is_throttled(scene, then=("tar", "gzip"))) == ("thread", "backup.service")
    assert advice_at(scene, "reindex-2", 150).endswith("search has a CPU quota, but that did not hold it back.")


def test_a_group_with_no_quota_is_not_throttled(scene):
    for path in ("/", "/kubepods", SEARCH):
        scene.limits(path, {"cpu.max": "max 100000"})
    assert cause(search_is_throttled(scene))[0] != "throttled"


def test_a_throttle_nearby_in_time_does_not_excuse_a_neighbour(scene):
    """One pair of readings holds both. From 400 on, the group has used almost nothing."""
    limited(search_is_throttled(scene), SEARCH).readings(SEARCH, "cpu.stat throttled_usec", {-1: 0, 1001: 430_000})
    scene.group(BACKUP, "tar").cpus[2].switch(400, "tar").wake(420, "http").preempt(503, "http").switch(504, None)
    assert cause(scene, "http", 450) == ("thread", "backup.service") and cause(scene, "http") == ("throttled", "search")


def test_a_wait_is_the_neighbour_s_until_the_quota_runs_out_on_another_cpu(scene):
    counted(limited(scene, SEARCH, quota=60), SEARCH, {200: 80}).group(SEARCH, "reindex", "http").group(BACKUP, "tar")
    burns(scene.cpus[0], "reindex", 60, [200])
    scene.cpus[1].switch(0, "tar").wake(101, "http").preempt(200.02, "http").switch(201, None)
    found = [(one.group, round(one.duration_ns / MS)) for one in row_at(scene, "http", 150).causes[:2]]
    assert found == [("backup.service", 54), ("search", 45)]


def test_a_real_time_thread_has_no_quota(scene):
    scene.prios.update(http=20, tar=10)
    with_counters(scene).group(SEARCH, "reindex", "http")
    burns(scene.cpus[0], "reindex", 20, [200, 300])
    scene.cpus[1].switch(0, "tar").wake(130, "http").switch(200.02, "http").switch(201, None)
    assert cause(scene, "http")[0] == "thread"


@pytest.mark.parametrize(("kernel", "told"), [("6.17.0", "thread"), ("6.18.0", "throttled")])
def test_since_linux_6_18_a_throttled_group_s_threads_still_run_in_the_kernel(kernel, told):
    """Before that, a thread of the group on the CPU shows that the group was not held back there."""
    scene = with_counters(new_scene(kernel=kernel)).group(SEARCH, "reindex", "http", "log").group(BACKUP, "tar")
    burns(scene.cpus[0], "reindex", 20, [200, 300])
    cpu = scene.cpus[1].switch(0, "tar").wake(130, "http").wake(195, "log").preempt(195, "log").switch(195.5, "tar")
    cpu.switch(200.02, "http").switch(201, None)
    assert cause(scene, "http")[0] == told


def test_a_throttle_that_outlasts_the_trace_is_not_counted_yet():
    scene = counted(limited(new_scene(end=290), SEARCH), SEARCH, {}).group(SEARCH, "reindex").group(BACKUP, "tar")
    fires(scene.cpus[0], 200).wake(200.01, "reindex").switch(200.01, "reindex").preempt(220, "tar")
    scene.cpus[1].switch(0, "other").switch(1, None)
    assert reason(scene, "reindex", 250).startswith("search was likely throttled for 70.0 ms")


def test_an_overrun_takes_several_periods_to_pay_off(scene):
    counted(limited(scene, SEARCH), SEARCH, {400: 240}).group(SEARCH, "reindex").group(BACKUP, "tar")
    cpu = scene.cpus[0].wake(100, "reindex").switch(100.01, "reindex").preempt(160, "tar")
    fires(fires(fires(cpu, 200), 300), 400).switch(400.01, "reindex").switch(401, None)
    assert reason(scene, "reindex", 250) == (
        "search was throttled for 240 ms (99%) by its own CPU quota, which its thread reindex used up"
    )
    assert "or give reindex less work. More CPUs" in advice_at(scene, "reindex", 250)


def loses_its_cpu_at_120(scene, start=100, back=200):
    """After 20 ms, to a busy neighbour. Nothing but the counters and the quota tell a throttle."""
    scene.group(SEARCH, "reindex").group(BACKUP, "tar")
    cpu = scene.cpus[0].wake(start, "reindex").switch(start, "reindex").preempt(start + 20, "tar")
    return cpu.switch(back + 0.01, "reindex").switch(back + 1, None).scene


@pytest.mark.parametrize(("ms", "told"), [(30, "thread"), (50, "throttled")])
def test_the_count_must_cover_most_of_the_wait(scene, ms, told):
    fires(counted(limited(loses_its_cpu_at_120(scene), SEARCH), SEARCH, {200: ms}).cpus[1], 200)
    assert cause(scene, "reindex")[0] == told


@pytest.mark.parametrize(("quota", "told"), [(20, "throttled"), (4, "thread"), (50, "thread")])
def test_a_quota_with_no_readings_must_be_seen_to_run_out(scene, quota, told):
    """One that is less than a slice could have run out at any time."""
    fires(limited(loses_its_cpu_at_120(scene), SEARCH, quota).cpus[1], 200)
    assert cause(scene, "reindex")[0] == told


def test_with_no_timers_the_ends_of_the_longest_waits_give_the_refills(scene):
    counted(limited(scene.lacks(Family.TIMERS), SEARCH), SEARCH, {250: 80, 350: 80})
    loses_its_cpu_at_120(scene, 150, 250).group(SEARCH, "http").group(BACKUP, "gzip")
    cpu = scene.cpus[1].switch(0, "gzip").wake(151, "http").preempt(254, "http").switch(254.1, "gzip")
    cpu.wake(600, "http").preempt(610, "http").switch(611, None)
    found = [(one.kind, round(one.duration_ns / MS)) for one in row_at(scene, "http", 200).causes[:2]]
    assert found == [("throttled", 85), ("thread", 18)]


def test_in_a_period_that_began_before_the_trace_the_quota_may_have_gone_at_any_time(scene):
    counted(limited(scene, SEARCH, quota=60), SEARCH, {70: 50})
    fires(loses_its_cpu_at_120(scene, 0, 70).cpus[1], 70)
    scene.group(SEARCH, "http").group(BACKUP, "gzip")
    scene.cpus[2].switch(0, "gzip").wake(1, "http").preempt(70.01, "http").switch(71, None)
    assert row_at(scene, "http", 50).causes[0].duration_ns == 69 * MS


def test_what_ran_before_a_quota_was_set_is_no_debt(scene):
    counted(limited(scene, SEARCH).limits(SEARCH, {}, time=0), SEARCH, {400: 80})
    scene.limits(SEARCH, {"cpu.max": "20000 100000"}, time=290).group(SEARCH, "merge", "http").group(BACKUP, "gzip")
    fires(loses_its_cpu_at_120(scene, 300, 400).cpus[1].switch(100, "merge").switch(280, None), 400)
    scene.cpus[2].switch(0, "gzip").wake(301, "http").preempt(400.01, "http").switch(401, None)
    assert row_at(scene, "http", 350).causes[0].duration_ns == 85 * MS


def test_among_many_timers_the_count_of_periods_picks_the_group_s_own(scene):
    """The other fires just before a busy CPU takes the thread, which is 8 ms after its own refill."""
    counted(limited(scene, SEARCH), SEARCH, {200: 80}).group(SEARCH, "reindex").group(BACKUP, "tar")
    scene.readings(SEARCH, "cpu.stat nr_periods", {50: 0, 204: 2, 350: 3})
    scene.cpus[0].wake(100, "reindex").switch(100, "reindex").preempt(120, "tar").switch(208, "reindex")
    for time in (100, 200, 300):
        fires(fires(scene.cpus[1], time), time + 7, timer=8)
    assert row_at(scene, "reindex", 150).causes[0].duration_ns == 80 * MS


@pytest.mark.parametrize("has_counters", [True, False])
def test_a_pod_s_quota_holds_back_a_container_for_what_another_used(scene, has_counters):
    scene.group("/pod/app", "http").group("/pod/sidecar", "ship-1", "ship-2")
    burns(scene.cpus[0], "ship-1", 10, [200, 300])
    burns(scene.cpus[1], "ship-2", 10, [200, 300], timer=None)
    scene.cpus[2].switch(110, "http").switch(110.5, None, RUNNABLE).switch(200.02, "http").switch(201, None)
    if has_counters:
        with_counters(scene, "/pod").limits("/pod/app", {}).limits("/pod/sidecar", {})
    assert reason(scene).endswith("by the CPU quota of pod, which 2 ship threads in sidecar used up")


@pytest.mark.parametrize(
    ("outer", "inner", "quota", "whose"),
    [
        (f"/pod{UID}", ID, 20, "its own CPU quota"),
        (f"/libpod-{ID}.scope", "container", 20, "its own CPU quota"),
        (f"/pod{UID}", ID, 30, "the CPU quota of pod0e6d1f3a"),
        ("/batch", ID, 20, "the CPU quota of batch"),
    ],
)
def test_one_setting_that_gives_two_groups_a_quota_is_one_cause(scene, outer, inner, quota, whose):
    """The outer one is throttled."""
    path = f"{outer}/{inner}"
    with_counters(search_is_throttled(scene, path=path), outer).limits(path, {"cpu.max": f"{quota}000 100000"})
    assert reason(counted(scene, path, {})).startswith(f"{ID[:12]} was throttled for 70.0 ms (99%) by {whose}")
    assert (ranked(scene).findings[0].explanation.main.group.path == path) == whose.startswith("its own")


def test_the_users_are_those_of_all_the_periods_of_a_delay(scene):
    """`other` has the one period with the longest throttle."""
    counted(limited(scene, SEARCH), SEARCH, dict.fromkeys([200, 300, 400], 170)).group(SEARCH, "reindex", "other", "db")
    cpu = scene.cpus[0].wake(100, "other").switch(100.01, "other").switch(120, None)
    for start in (200, 300):
        fires(cpu, start).wake(start + 0.01, "reindex").switch(start + 0.01, "reindex").switch(start + 20, None)
    fires(cpu, 400)
    scene.cpus[2].switch(0, "client").sleeps(120, "futex").resumes(400.2, "client")
    cpu = scene.cpus[1].switch(0, "db").switch(1, None).wake(120, "db")
    for start in (200, 300):
        cpu.switch(start + 21, "db").switch(start + 21.1, None, RUNNABLE)
    cpu.switch(400.01, "db").wake(400.1, "client", 2).switch(400.1, None)
    assert reason(scene, "client").endswith("which its thread reindex used up")


def test_where_no_pool_used_most_of_it_the_largest_is_named_with_its_share(scene):
    counted(limited(scene, SEARCH), SEARCH, {200: 280}).group(SEARCH, "gc", "jit", "merge")
    for cpu, (name, length) in zip(scene.cpus, {"gc": 8, "jit": 6, "merge": 6}.items(), strict=False):
        burns(cpu, name, length, [200], timer=7 * (name == "gc"))
    assert reason(scene, "jit").endswith("which its 3 threads used up, most of all gc (40%)")


@pytest.mark.parametrize("has_counters", [True, False])
def test_two_groups_that_are_throttled_at_once_are_two_incidents(scene, has_counters):
    for cpu, name in zip(scene.cpus, ("search", "quotes"), strict=False):
        burns(cpu, name, 20, [200, 300], timer=7 + cpu.number).scene.group(f"/{name}", name)
        if has_counters:
            counted(limited(scene, f"/{name}"), f"/{name}", {200: 80, 300: 80})
    assert {head.explanation.main.subject for head in ranked(scene).incidents} == {"search", "quotes"}


def test_one_quota_that_bites_at_two_times_is_one_incident(scene):
    counted(limited(scene, SEARCH), SEARCH, {200: 80, 700: 80}).group(SEARCH, "reindex", "merge")
    burns(burns(scene.cpus[0], "reindex", 20, [200]), "merge", 20, [700])
    assert len(ranked(scene).incidents) == 1


@pytest.mark.parametrize(
    ("path", "label", "how"),
    [
        ("/system.slice/db.service", None, "`systemctl set-property db.service CPUQuota=N%` sets cpu.max"),
        ("/system.slice/a;b.service", None, "`systemctl set-property 'a;b.service' CPUQuota=N%` sets cpu.max"),
        ("/user@1000.service/db.service", None, "cpu.max in /user@1000.service/db.service"),
        (f"/docker/{ID}", Label("db"), "`docker update --cpus N db` sets cpu.max"),
        (f"/docker/{ID}/db.service", None, f"cpu.max in /docker/{ID}/db.service"),
        (f"/machine.slice/libpod-{ID}.scope/container", None, f"`podman update --cpus N {ID[:12]}` sets cpu.max"),
        (f"/kubepods/pod{UID}/{ID}", None, "resources.limits.cpu sets cpu.max"),
    ],
)
def test_the_advice_is_to_raise_the_quota_where_it_would_stay_raised(scene, path, label, how):
    with_counters(search_is_throttled(scene, path=path), path).groups.label((0, path), label or Label())
    assert f"may use 20.0 ms of CPU time in each 100 ms. Raise that ({how}), or run fewer reindex threads" in (
        advice_at(scene, "http", 150)
    )


def test_a_group_s_throttled_time_is_the_kernel_s_count_cut_to_the_range(scene):
    with_counters(search_is_throttled(scene)).group(BACKUP, "tar").limits(BACKUP, {}).cpus[3].switch(0, "tar")
    whole = [(row.name, row.throttled_ns, row.throttled_by) for row in group_rows(scene).values()]
    assert whole == [("search", 430 * MS, "counted"), ("backup.service", 0, "counted")]
    assert group_rows(scene, 160, 190)["search"].throttled_ns == 3 * 30 * MS


@pytest.mark.parametrize(("has_timers", "idle"), [(True, 0), (False, None)])
def test_without_counters_it_is_likely_and_with_no_timers_a_group_that_shows_none_is_unknown(scene, has_timers, idle):
    burns(scene.lacks(*[Family.TIMERS] * (not has_timers)).cpus[0], "reindex", 20, [200, 300])
    scene.group(SEARCH, "reindex").group(BACKUP, "tar").cpus[3].switch(0, "tar")
    search, backup = group_rows(scene).values()
    assert (round(search.throttled_ns / MS), search.throttled_by, backup.throttled_ns) == (160, "likely", idle)


def test_readings_inside_a_range_count_even_where_the_events_show_no_throttle(scene):
    counted(limited(scene, SEARCH), SEARCH, {200: 7, 500: 11, 800: 13}).group(SEARCH, "http").cpus[0].switch(0, "http")
    assert group_rows(scene, 190, 810)["search"].throttled_ns == 11 * MS


def test_on_a_large_host_the_throttled_container_is_found_among_hundreds_with_quotas():
    scene = with_counters(search_is_throttled(new_scene(cpus=64)))
    for number in range(240):
        path, cpu, start = f"/kubepods/c{number}", scene.cpus[4 + number % 60], 100 + number // 60 * 200 + number / 4
        names = [f"c{number}-{worker}" for worker in range(8)]
        counted(limited(scene, path), path, {}).group(path, *names)
        for place, name in enumerate(names):
            cpu.wake(start + place, name).switch(start + place, name)
        fires(cpu.switch(start + 8, None), start + 100, timer=100 + number)
    (head,) = ranked(scene).incidents
    assert head.explanation.main.subject == "search"
    assert [name for name, row in group_rows(scene).items() if row.throttled_ns] == ["search"]


def test_a_thread_that_was_moved_can_be_throttled_on_its_next_cpu(scene):
    scene.group(SEARCH, "moved")
    scene.cpus[3].waking(105, "moved", 0).wakeup(105, "moved", 0).migrate(106, "moved", 0, 3)
    scene.cpus[3].switch(200.02, "moved").switch(200.1, None)
    with_counters(search_is_throttled(scene))
    assert cause(scene, "moved") == ("throttled", "search")


def test_a_new_limit_ends_a_throttle_before_its_refill(scene):
    scene.group(SEARCH, "reindex", "http")
    cpu = scene.cpus[0].wake(100, "reindex").switch(100.01, "reindex").switch(120.01, None, RUNNABLE)
    fires(cpu, 200, 7).switch(200.01, "reindex").switch(220.01, None, RUNNABLE).switch(280, "reindex").switch(281, None)
    fires(cpu, 300, 7)
    scene.cpus[1].wake(230, "http").switch(280, "http").switch(280.1, None)
    counted(limited(scene, SEARCH), SEARCH, {200: 80, 280: 110}).limits(SEARCH, {"cpu.max": "max 100000"}, 280)
    assert cause(scene, "http", 250) == ("throttled", "search")
