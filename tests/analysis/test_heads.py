"""Which victim tells an incident. Times are in milliseconds."""

import pytest

from tests.analysis.stories import diagnoses, ranked, stalls
from tests.support.scene import MS, RUNNABLE, Scene


@pytest.fixture
def scene():
    return Scene(end=600, cpus=3, unit=MS)


def test_a_short_side_effect_does_not_head_a_long_throttle(scene):
    scene.cpus[0].switch(0, "reindex").switch(10, None, RUNNABLE).switch(499, "reindex")
    scene.cpus[1].switch(0, "compiler").switch(20, None, RUNNABLE).switch(499, "compiler").wake(499.1, "http", 2)
    scene.cpus[2].switch(0, "http").locks(481).switch(481, None).resumes(499.1, "http")
    assert diagnoses(scene)[0] == ("reindex", "throttled", "reindex", 489)
    assert {row.incident for row in stalls(scene)} == {1}


def test_the_headline_is_the_first_incident_s_head(scene):
    scene.prios.update(hog=10, loop=20)
    scene.cpus[0].switch(0, "batch").preempt(10, "hog").wake(17, "loop").switch(26, "loop").switch(40, "batch")
    assert ranked(scene).headline == stalls(scene)[0].summary


def test_the_kernel_s_timer_thread_gives_way_to_the_program_that_it_made_late(scene):
    scene.prios.update({"hog": 10, "ktimers/0": 98})
    cpu = scene.cpus[0].switch(0, "hog").wake(10, "ktimers/0").wake(45, "logger")
    cpu.switch(70, "ktimers/0").switch(70.1, "logger")
    assert diagnoses(scene) == [("logger", "thread", "hog", 25), ("ktimers/0", "thread", "hog", 60)]
