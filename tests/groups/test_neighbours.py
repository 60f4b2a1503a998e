"""The group that took another's CPU. Times are in milliseconds."""

import pytest

from tests.analysis.stories import ranked, row_at
from tests.groups.plots import BACKUP, ID, OTHER_ID, UID, advice_at, new_scene

API = "/system.slice/api.service"


def takes(holders, victim=API):
    """`holders` has the group of each thread. They share 90 ms for which `http` waits."""
    scene = new_scene().group(victim, "http")
    cpu = scene.cpus[0].switch(0, "http")
    for place, (name, path) in enumerate(holders.items()):
        time = 10 + place * 90 / len(holders)
        cpu.wake(time, name).preempt(time, name).scene.group(path, name)
    cpu.switch(100, "http")
    return scene


def reason(scene):
    return row_at(scene, "http", 50).summary.partition(": ")[2]


@pytest.mark.parametrize(
    ("victim", "whose"), [(API, "api's"), ("/system.slice/quotes.service", "quotes'"), ("/", "http's")]
)
def test_a_group_takes_the_cpu_of_another_or_of_a_thread_that_is_in_none(victim, whose):
    scene = takes({"tar": BACKUP}, victim)
    assert reason(scene) == f"backup.service took {whose} CPU for 90.0 ms (100%), with tar on CPU 0"
    row = row_at(scene, "http", 50)
    assert (row.cause_name, row.cause_group, row.group) == ("tar", "backup.service", victim.split("/")[-1] or "/")


def test_a_crowd_is_named_by_its_group():
    scene = takes({"gzip#1": BACKUP, "gzip#2": BACKUP, "cron": "/cron"})
    assert reason(scene) == "backup.service took api's CPU for 60.0 ms (67%), with 2 threads of gzip on CPU 0"


def test_it_is_the_innermost_group_that_took_most_of_the_time():
    assert reason(takes({name: f"/batch/{name}" for name in "abc"})).startswith("batch took api's CPU")


@pytest.mark.parametrize("path", [API, f"{API}/workers", "/system.slice", "/"])
def test_a_thread_of_its_own_group_or_of_one_around_it_is_no_neighbour(path):
    assert reason(takes({"tar": path})) == "tar held CPU 0 for 90.0 ms (100%)"


def test_groups_that_each_took_a_little_are_a_crowd():
    assert "queued for 90.0 ms" in reason(takes({name: f"/system.slice/{name}.service" for name in "abc"}))


def test_the_tracer_s_group_is_not_blamed_for_it():
    assert "took api's" not in reason(takes({"lttng-consumerd": "/user.slice/session-1.scope"}))


def test_what_one_group_takes_on_several_cpus_is_one_incident():
    scene = takes({"tar": BACKUP}).group(BACKUP, "gzip").group("/db", "db")
    scene.cpus[1].switch(0, "db").wake(20, "gzip").preempt(20, "gzip").switch(90, "db")
    (head,) = ranked(scene).incidents
    assert len(head.others) == 1


@pytest.mark.parametrize(
    ("taker", "victim", "said"),
    [
        (BACKUP, API, "Give backup.service a lower weight (`systemctl set-property backup.service CPUWeight=N`"),
        (BACKUP, "/api", "a quota (`systemctl set-property backup.service CPUQuota=N%` sets cpu.max), or keep it off"),
        (BACKUP, "/api", "among siblings, so the one to lower is that of system.slice"),
        (f"/docker/{ID}", f"/docker/{OTHER_ID}", f"`docker update --cpu-shares N {ID[:12]}` sets cpu.weight"),
        ("/batch", "/api", "Give batch a lower weight (cpu.weight in /batch) or a quota (cpu.max in /batch)"),
        (
            f"/kubepods/besteffort/pod{UID}/{ID}",
            f"/kubepods/pod{UID}/{OTHER_ID}",
            f"Give {OTHER_ID[:12]} a higher weight (resources.requests.cpu sets cpu.weight) or {ID[:12]} a quota",
        ),
    ],
)
def test_the_advice_is_a_weight_among_siblings_or_a_quota(taker, victim, said):
    assert said in advice_at(takes({"tar": taker}, victim), "http", 50)


@pytest.mark.parametrize(("weight", "at", "is_named"), [(1, API, True), (100, API, False), (1, "/system.slice", False)])
def test_a_weight_that_was_set_low_against_the_taker_is_the_thing_to_raise(weight, at, is_named):
    said = advice_at(takes({"tar": BACKUP}).limits(at, {"cpu.weight": str(weight)}), "http", 50)
    assert said.startswith("api.service has a CPU weight of 1, where" if is_named else "Give backup.service a lower")


def test_no_weight_helps_against_a_real_time_thread():
    scene = new_scene().group(API, "http").group(BACKUP, "tar")
    scene.prios["tar"] = 10
    scene.cpus[0].switch(0, "http").wake(10, "tar").preempt(10, "tar").switch(100, "http")
    assert "eight" not in advice_at(scene, "http", 50)
