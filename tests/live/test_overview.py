"""What a look shows. Times are in milliseconds."""

import numpy as np
import pytest

from analyses.base.times import Range
from analyses.explain.group_times import group_stats
from analyses.queries.criteria import Criteria
from analyses.record.live.overview import CpuLoad, ServiceLoad, overview
from tests.groups.plots import BACKUP, SEARCH, counted, limited, new_scene, search_is_throttled, with_counters
from tests.requests.wire import STEP, End, scene_with, serves, warm_server
from tests.support.scene import MS, thread


def look(scene, begin, end, *only):
    trace = scene.build()
    chosen = np.isin(np.arange(len(trace.threads)), [thread(trace, name) for name in only]) if only else None
    return overview(trace, Range(begin * MS, end * MS), chosen)


def stalled_server(until=None):
    """It answers ten requests in 1 ms each, and takes another at 200."""
    scene, end = scene_with(sockets=True), End(8, 5432, 40001)
    warm_server(scene, end, "postgres")
    if until:
        serves(scene, end, 200, until - 200, "postgres")
    else:
        end.arrives(scene.cpus[-1], 200, ("postgres", 0))
        end.reads(scene.cpus[0].resumes(200 + STEP, "postgres"), 200 + STEP).sleeps(201, "futex")
    return scene


def test_a_service_has_the_rate_and_the_times_of_the_range():
    assert look(stalled_server(), 55, 155).services == [ServiceLoad("postgres :5432", 50, MS, MS, MS)]


def test_a_service_that_answers_nothing_shows_the_request_that_is_overdue():
    assert look(stalled_server(), 1000, 3000).services == [
        ServiceLoad("postgres :5432", overdue=1, oldest_ns=2800 * MS)
    ]


def test_a_stalled_request_counts_when_it_is_answered():
    (service,) = look(stalled_server(until=2500), 2000, 3000).services
    assert (service.rate, service.max_ns, service.overdue) == (1, 2300 * MS, 0)


def crowded():
    """Two threads wait for CPU 0 while `tar` has it, from 100 and from 400 until 600."""
    scene = new_scene(cpus=2).group(BACKUP, "tar").group(SEARCH, "a", "b")
    cpu = scene.cpus[0].switch(0, "tar").wake(100, "a").wake(400, "b")
    cpu.switch(600, "a").switch(600, "b").switch(700, None)
    scene.cpus[1].switch(0, "other").switch(1, None)
    return scene


def test_a_cpu_has_its_load_and_the_waits_for_it_with_the_whole_of_the_longest():
    assert look(crowded(), 200, 1000).cpus == [CpuLoad(0, 500 / 800, 600 / 800, 500 * MS), CpuLoad(1, 0, 0, 0)]


def test_a_group_has_the_running_and_the_waiting_of_its_threads():
    groups = {one.path: (one.running, one.waiting, one.longest_ns) for one in look(crowded(), 200, 1000).groups}
    assert groups == {BACKUP: (400 / 800, 0, 0), SEARCH: (100 / 800, 600 / 800, 500 * MS)}


def test_chosen_threads_narrow_the_groups_and_the_services_but_not_the_cpus():
    narrow = look(crowded(), 200, 1000, "tar")
    assert [group.path for group in narrow.groups] == [BACKUP] and narrow.cpus[0].waiting
    scene = stalled_server()
    scene.cpus[1].switch(0, "cron")
    assert look(scene, 0, 200, "postgres").services and not look(scene, 0, 200, "cron").services


@pytest.mark.parametrize("is_counted", [True, False])
def test_throttling_is_that_of_the_groups_pane(is_counted):
    scene = search_is_throttled(new_scene())
    scene = with_counters(scene) if is_counted else scene
    (group,) = look(scene, 0, 1000).groups
    (stats,) = group_stats(scene.build(), Range(0, 1000 * MS), Criteria())
    assert 0 < group.throttled == stats.throttled_ns / (1000 * MS) and group.is_likely != is_counted


def test_a_pod_whose_quota_throttles_its_container_is_listed():
    scene = search_is_throttled(new_scene(), path=f"{SEARCH}/app").limits(f"{SEARCH}/app", {})
    counted(limited(scene, SEARCH), SEARCH, {200: 250, 300: 180})
    assert {one.path: bool(one.throttled) for one in look(scene, 0, 1000).groups} == {
        SEARCH: True,
        f"{SEARCH}/app": False,
    }
