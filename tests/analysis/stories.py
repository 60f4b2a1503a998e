"""What the tests of triage share. Times are in milliseconds."""

from analyses.detect.lookup import finding_at
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import cause_of, finding_row
from analyses.explain.finishing import finish
from analyses.queries.criteria import criteria_in
from tests.support.scene import MS, thread


def ranked(scene, limit=20, **filters):
    trace = scene.build()
    return triage(trace, trace.whole, criteria_in(trace, **filters), limit)


def stalls(scene):
    """The rows in the foreground."""
    return [row for row in map(finding_row, ranked(scene).findings) if not row.background]


def told(scene):
    return [row.summary for row in stalls(scene)]


def row_at(scene, name, time):
    trace = scene.build()
    return finding_row(finding_at(trace, thread(trace, name), int(time * MS)))


def naps(cpu, time, name, until):
    """The thread, which is on the CPU, sleeps until a time of its choosing."""
    timer = cpu.scene.tids[name]
    cpu.call(time, "clock_nanosleep").arm(time, until, timer).switch(time, None)
    return cpu.timer_wakes(until, name, timer).resumes(until, name)


def diagnosis(row):
    """Victim, kind of cause, culprit and milliseconds."""
    return row.comm, row.cause_kind, row.cause_name, round(row.duration_ns / MS)


def diagnoses(scene):
    return list(map(diagnosis, stalls(scene)))


def causes_of(delay):
    return list(map(cause_of, finish(delay).causes))


def diagnosis_at(scene, name, time):
    return diagnosis(row_at(scene, name, time))


def long_ones(scene):
    """The diagnoses, without the moments that a wake-up takes."""
    return [found for found in diagnoses(scene) if found[-1]]


def long_in_background(scene, **filters):
    """Victim and reason of each such row."""
    found = (finding for finding in ranked(scene, **filters).findings if finding.worst.wait.length >= MS)
    return [(finding.explanation.victim.name, finding.background) for finding in found if finding.background]
