"""What the tests of groups share. Times are in milliseconds."""

from analyses.describe.advice import advice
from analyses.detect.lookup import finding_at
from analyses.explain.group_times import group_stats
from analyses.queries.criteria import criteria_in
from tests.analysis.plots import fires
from tests.support.scene import MS, RUNNABLE, Scene, thread

ID, OTHER_ID, UID = "3f2a9c" + "0" * 58, "b71e04" + "1" * 58, "0e6d1f3a-77aa-4c5b-9d10-2b3c4d5e6f70"
SEARCH, BACKUP = "/kubepods/search", "/system.slice/backup.service"
THROTTLED = "cpu.stat throttled_usec"


def new_scene(cpus=4, end=1000, **recording):
    return Scene(end=end, cpus=cpus, unit=MS, **recording)


def limited(scene, path, quota=20):
    """To this much in each 100 ms, as the recorder notes it. The groups above have no limit."""
    parts = path.split("/")
    for depth in range(1, len(parts)):
        scene.limits("/".join(parts[:depth]) or "/", {})
    return scene.limits(path, {"cpu.max": f"{quota * 1000} 100000"})


def counted(scene, path, by_refill):
    """The kernel adds a throttle to cpu.stat at its refill. The recorder reads that every 100 ms."""
    times = range(-50, scene.end + 100, 100)
    sums = {time: round(1000 * sum(ms for refill, ms in by_refill.items() if refill < time)) for time in times}
    return scene.readings(path, THROTTLED, sums)


def burns(cpu, name, length, refills, then=None, timer=7):
    """From a period before the first refill, it runs that long in each period. Then `then` has the CPU, or nobody."""
    cpu.wake(refills[0] - 100, name)
    for start in (refills[0] - 100, *refills):
        if timer and start in refills:
            fires(cpu, start, timer)
        cpu.preempt(start + 0.01, name).switch(start + 0.01 + length, then, RUNNABLE if start < refills[-1] else 1)
    return cpu


def search_is_throttled(scene, then=(None, None), path=SEARCH):
    """Two reindex threads use 20 ms up in 10, twice. `http` wakes at 130, and runs after the refill at 200."""
    scene.group(path, "reindex-1", "reindex-2", "http")
    burns(scene.cpus[0], "reindex-1", 10, [200, 300], then[0])
    burns(scene.cpus[1], "reindex-2", 10, [200, 300], then[1], timer=None)
    scene.cpus[2].wake(130, "http").switch(200.02, "http").switch(200.1, None)
    return scene


def with_counters(scene, path=SEARCH):
    return counted(limited(scene, path), path, {200: 250, 300: 180})


def advice_at(scene, name, time):
    trace = scene.build()
    return advice(finding_at(trace, thread(trace, name), time * MS).explanation)


def group_rows(scene, begin=0, end=None, **filters):
    trace = scene.build()
    within = trace.range(begin * MS, end and end * MS)
    return {row.name: row for row in group_stats(trace, within, criteria_in(trace, **filters))}


def homes(scene, name, *times, controller=None):
    """The names of the thread's groups at these times."""
    trace = scene.build()
    groups = (trace.owners.groups.of(thread(trace, name), time * MS, controller) for time in times)
    return [group and group.name for group in groups]
