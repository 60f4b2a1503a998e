"""The recorder in its child process, on the stand-in kernel."""

import errno
import os
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from analyses.base.errors import TraceError
from analyses.base.times import GIGA
from analyses.detect.order.ranking import triage
from analyses.queries.criteria import Criteria
from analyses.record.flight.budget import Budget
from analyses.record.flight.trigger import Trigger
from analyses.record.live.link import Outbox, news_from
from analyses.record.live.news import Ended, Found, Pulse
from analyses.record.live.recorder import Recorder, Wanted
from analyses.record.system import System
from tests.live.driver import evidence, incident
from tests.support.scene import MS

STALL = "worker waited 194 ms in futex: refresher was working"


@pytest.fixture
def start(kernel, root, monkeypatch):
    """The kernel's clock stands still until the test has taken the news."""
    send = Outbox.send
    monkeypatch.setattr(Outbox, "send", lambda outbox, may_wait=True: send(outbox, may_wait=True))
    with ExitStack() as stack:

        def start(over_ns=100 * MS, evidence_bytes=1 << 30, **trigger):
            wanted = Wanted("full", Trigger(over_ns, **trigger), None, evidence_bytes)
            recorder = stack.enter_context(Recorder(System(root), wanted))
            recorder.wait_for_start()
            return recorder

        yield start


def first(recorder, kind, condition=lambda _: True):
    for news in recorder:
        assert not isinstance(news, Ended) or kind is Ended, news
        if isinstance(news, kind) and condition(news):
            return news
    return None


def headline(found):
    trace = found.evidence.open("evidence")
    return triage(trace, trace.whole, Criteria(), 1).headline


def test_looks_come_every_few_seconds_with_the_cost(start):
    recorder = start()
    one, other = (first(recorder, Pulse, lambda pulse: pulse.overview) for _ in range(2))
    assert 0 < other.overview.end - one.overview.end <= 3 * GIGA and other.events > one.events > 0
    assert [cpu.cpu for cpu in one.overview.cpus] == [0, 1, 2, 3] and one.memory_bytes > 4 << 20 and not one.lost


def test_a_stall_is_told_within_five_seconds_while_it_goes_on_and_its_holder_once_it_has_ended(start, kernel):
    kernel.prolong_stall(40)
    recorder = start(GIGA)
    early = first(recorder, Found)
    assert early.is_going_on and first(recorder, Pulse).now - early.seen.begin < 5 * GIGA
    assert headline(first(recorder, Found, lambda one: one.evidence)).startswith("worker waited at least")
    assert first(recorder, Found, lambda one: not one.is_going_on).is_outdated
    whole = first(recorder, Found, lambda one: one.evidence)
    assert (whole.number, whole.is_going_on, whole.is_outdated) == (early.number, False, False)
    assert "worker waited 7.7" in whole.seen.sentence and "refresher" in whole.seen.sentence
    assert headline(whole) == whole.seen.sentence and list(Path().iterdir()) == []


def test_a_freeze_has_the_seconds_before_it_and_hides_no_incident(start, kernel):
    kernel.happenings = [(2_490_000_000, lambda: signal.raise_signal(signal.SIGUSR1))]
    recorder = start(keep_ns=2 * GIGA)
    files = [first(recorder, Found, lambda one: one.evidence) for _ in range(2)]
    assert [headline(one)[: len(STALL)] for one in files] == [STALL, STALL]
    freeze, stall = sorted(files, key=lambda one: one.seen is not None)
    assert freeze.seen is None and stall.seen.begin < kernel.started + 2 * GIGA
    facts = freeze.evidence.open("freeze").facts
    assert facts.duration_ns > 1.9 * GIGA and facts.start_clock_ns + facts.duration_ns <= kernel.started + 2.5 * GIGA


def test_the_screen_can_ask_for_a_freeze(start):
    recorder = start(10 * GIGA)
    recorder.fire()
    assert first(recorder, Found, lambda one: one.evidence).seen is None


def test_evidence_that_would_not_fit_is_told_of_and_the_recording_goes_on(start):
    recorder = start(evidence_bytes=1000)
    found = first(recorder, Found, lambda one: one.lack)
    assert "--max-size" in found.lack and found.seen.sentence.startswith(STALL) and not found.evidence
    assert first(recorder, Found, lambda one: one.number > found.number)


@pytest.mark.parametrize(("cost_ns", "has_file"), [(MS, True), (60 * GIGA, False)])
def test_a_repeat_has_evidence_of_its_own_unless_files_cost_too_much(start, monkeypatch, cost_ns, has_file):
    spend = Budget.spend

    def with_cost(budget, now, cpu_ns, events_ns, saving_ns, is_strained):
        spend(budget, now, cpu_ns, events_ns, cost_ns, is_strained)

    monkeypatch.setattr(Budget, "spend", with_cost)
    second = first(start(), Found, lambda one: one.number == 2 and (one.evidence or one.lack))
    assert (bool(second.evidence), "it repeats" in second.lack) == (has_file, not has_file)


def test_a_refusal_is_the_recorders_own_line(start, kernel):
    kernel.refusal = lambda _: errno.ENOSYS
    with pytest.raises(TraceError, match=r"no perf events|container may not"):
        start()


def test_a_recorder_that_is_killed_is_told_of(start):
    recorder = start()
    os.kill(recorder._process.pid, signal.SIGKILL)
    assert "its process has gone" in first(recorder, Ended).reason


def test_a_screen_that_is_stopped_keeps_nobody_waiting_and_then_gets_the_latest():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        outbox = Outbox(theirs, most_bytes=25)
        for number in range(1, 5):
            for news in (incident(number, evidence=evidence(bytes(10))), incident(number, "later"), Pulse(number)):
                outbox.add(news)
                outbox.send()
        ours.send(b"?")
        outbox.send()
        news = news_from(ours)
        *incidents, pulse = (next(news) for _ in range(5))
    assert [(one.seen.sentence, bool(one.evidence), bool(one.lack)) for one in incidents] == [
        *[("later", False, True)] * 2,
        *[("later", True, False)] * 2,
    ]
    assert pulse.now == 4
