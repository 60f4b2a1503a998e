"""How the stalls of successive looks become incidents."""

from analyses.base.times import GIGA
from analyses.record.flight.incidents import Incidents
from analyses.record.flight.trigger import Trigger
from analyses.record.flight.watcher import Look
from analyses.record.progress import Seen


def stall(tid, begin_s, end_s, subject="postgres", is_going_on=False):
    return Seen((end_s - begin_s) * GIGA, begin_s * GIGA, tid, f"{tid} waited", is_going_on, subject)


def after_looks(*looks, count=None):
    """Each look is its second and its stalls, of which no two have a cause in common."""
    told = {}
    incidents = Incidents(Trigger(GIGA, count=count), lambda incident: told.update({incident.number: incident}))
    for second, *stalls in looks:
        incidents.see(Look(second * GIGA, 0, [[seen] for seen in stalls], [], [], None))
    return incidents, [(one.seen.tid, one.is_going_on, one.is_withdrawn) for one in told.values()]


def test_requests_that_pile_up_behind_a_lock_are_one_incident():
    waiting = [stall(tid, 8 * tid, 30, is_going_on=True) for tid in (1, 2, 3)]
    ended = [stall(tid, 8 * tid, 31) for tid in (1, 2, 3)]
    assert after_looks((30, *waiting), (32, *ended))[1] == [(1, False, False)]


def test_one_that_hangs_for_good_does_not_hide_its_services_later_stalls():
    looks = (12, stall(1, 10, 12, is_going_on=True)), (100, stall(1, 10, 100, is_going_on=True), stall(2, 95, 98))
    assert after_looks(*looks)[1] == [(1, True, False), (2, False, False)]


def test_nor_another_services():
    look = 20, stall(1, 10, 20, is_going_on=True), stall(2, 15, 17, "redis")
    assert after_looks(look)[1] == [(1, True, False), (2, False, False)]


def test_a_further_stall_in_its_services_file_gets_none_of_its_own():
    further = Seen(GIGA // 10, 12_100_000_000, 2, "", subject="postgres")
    assert after_looks((20, stall(1, 10, 12), further))[1] == [(1, False, False)]


def test_one_that_turns_out_to_be_no_stall_is_withdrawn_and_does_not_count():
    incidents, told = after_looks((12, stall(1, 10, 12, is_going_on=True)), (13,), count=1)
    assert told == [(1, False, True)] and incidents.wants_more and not incidents.open
