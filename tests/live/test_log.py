"""The list of incidents, and the room for their evidence."""

import os

import pytest

from analyses.record.live.log import Log
from analyses.record.live.news import Found
from tests.live.driver import evidence, incident


def kept(log):
    return [entry.number for entry in log.entries if entry.evidence]


def add(log, number, length=5, size=10):
    return log.note(incident(number, length=length, evidence=evidence(bytes(size))), 0)


def test_the_oldest_evidence_goes_but_that_of_the_longest_delay_and_all_stay_listed():
    log = Log(30)
    for number, length in enumerate([5, 900, 5, 5, 5, 5]):
        add(log, number, length)
    assert kept(log) == [1, 4, 5] and [entry.number for entry in log.entries if entry.lack] == [0, 2, 3]


def test_a_freeze_and_what_is_saved_go_before_older_incidents():
    log = Log(40)
    add(log, 0), add(log, 1), log.note(Found(2, None, evidence=evidence(bytes(10))), 0)
    add(log, 3).saved_as = "a.data"
    add(log, 4), add(log, 5)
    assert kept(log) == [0, 1, 4, 5]


def test_the_newest_and_the_one_on_the_screen_stay_whatever_their_size():
    log = Log(5)
    log.in_use = add(log, 0)
    add(log, 1), add(log, 2)
    assert kept(log) == [0, 2]


def test_evidence_that_is_replaced_is_closed_and_is_no_longer_called_saved():
    log = Log(100)
    entry = add(log, 0)
    entry.saved_as, first = "a.data", entry.evidence.descriptor
    assert add(log, 0, size=20) is entry and (log.size, entry.saved_as) == (20, None)
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(first)


def test_the_list_itself_is_bounded(monkeypatch):
    monkeypatch.setattr("analyses.record.live.log.MOST_ENTRIES", 3)
    log = Log(100)
    for number, length in enumerate([900, 5, 5, 5, 5]):
        add(log, number, length)
    assert (kept(log), log.forgotten) == ([0, 3, 4], 2)
