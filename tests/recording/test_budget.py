"""What the flight recorder sheds when events come too fast."""

from pathlib import Path

import pytest

from analyses.base.times import GIGA
from analyses.record.flight.budget import EVERYTHING, Budget, shed_words
from analyses.record.perf_events.events import plan_events
from analyses.record.system import System
from tests.recording.test_flight import STALL


@pytest.fixture
def plan(root):
    return plan_events(System(root), "full")


def steps_over(plan, seconds, cost, is_strained=False):
    """Each second's step. `cost` gives the share of a CPU that the events take, by the second and the step."""
    budget, spent_ns, steps = Budget(plan, 0.25, 0), 0, []
    for second in range(1, seconds + 1):
        spent_ns += round(cost(second, budget.step) * GIGA)
        budget.spend(second * GIGA, spent_ns, spent_ns, 0, is_strained)
        steps.append(budget.step)
    return steps


def test_a_burst_within_its_savings_sheds_nothing(plan):
    assert set(steps_over(plan, 60, lambda second, _: 1 if second % 30 < 5 else 0.05)) == {0}


def test_it_sheds_the_cheapest_evidence_first_and_no_more_than_it_must(plan):
    steps = steps_over(plan, 120, lambda _, step: 0.6 if step < 4 else 0.2)
    assert steps == sorted(steps) and steps[-1] == 4
    assert shed_words(plan, 4) == "kernel locks, work items and other details; interrupts; syscalls"


def test_it_takes_evidence_back_once_the_load_is_over(plan):
    steps = steps_over(plan, 200, lambda second, _: 1 if second < 20 else 0.05)
    assert max(steps) >= 4 and steps[-1] == 0


def test_it_tries_ever_less_often_to_take_back_what_it_cannot_afford(plan):
    steps = steps_over(plan, 2000, lambda _, step: 1 if step < 4 else 0.05)
    tries = [second for second in range(1, len(steps)) if steps[second] < steps[second - 1]]
    assert len(tries) < 10 and tries[-1] - tries[-2] > 10 * (tries[1] - tries[0])


def test_losses_that_go_on_shed_everything_in_the_end(plan):
    assert steps_over(plan, 20, lambda *_: 0, is_strained=True)[-1] == EVERYTHING


def test_looks_that_cost_too_much_come_less_often_and_shed_nothing(plan):
    budget = Budget(plan, 0.25, 0)
    budget.spend(10 * GIGA, 10 * GIGA, 0, 0, False)
    assert (budget.step, budget.has_to_spare, budget.can_save) == (0, False, True)


def shed_at(kernel, monkeypatch, changes):
    """Pairs of a time and a step."""

    def spend(budget, now, *_):
        budget.step = max([(0, 0), *(change for change in changes if kernel.started + change[0] <= now)])[1]

    monkeypatch.setattr(Budget, "spend", spend)


@pytest.mark.usefixtures("short_rounds")
def test_it_says_what_it_sheds_and_the_file_tells_nothing_from_those_events(lttui, kernel, monkeypatch):
    shed_at(kernel, monkeypatch, [(1.2e9, 4)])
    result = lttui("record", "--when", "150ms", "--seconds", 4, "-o", "a.data")
    assert "so it sheds kernel locks, work items and other details; interrupts; syscalls" in result.err
    found = lttui("triage", "a.data", "--json").json
    assert found["rows"][0]["summary"].startswith("worker ") and "futex" not in found["rows"][0]["summary"]
    assert any("the recorder shed" in warning and "syscalls" in warning for warning in found["warnings"])
    assert lttui("events", "a.data", "--name", "*sys_enter", "--end", "1s", "--json").rows
    assert not lttui("events", "a.data", "--name", "*sys_enter", "--begin", "1.5s", "--json").rows


def test_a_stall_from_before_is_judged_with_all_its_evidence(lttui, kernel, monkeypatch):
    shed_at(kernel, monkeypatch, [(2.7e9, EVERYTHING)])
    result = lttui("record", "--when", "150ms", "--keep", "1s", "--seconds", 4, "-o", "a.data")
    assert STALL in result.out


def test_a_pause_of_all_events_fires_nothing_and_is_told_as_unchecked(lttui, kernel, monkeypatch):
    shed_at(kernel, monkeypatch, [(1e9, EVERYTHING), (2.7e9, 0)])
    result = lttui("record", "--when", "150ms", "--seconds", 4)
    assert "passed unchecked" in result.err and "records all its events again" in result.err
    assert not list(Path().iterdir())


def test_after_it_a_stall_has_all_its_evidence_again(lttui, kernel, monkeypatch):
    shed_at(kernel, monkeypatch, [(0.2e9, 4), (0.7e9, 0), (1.7e9, EVERYTHING), (3.1e9, 0)])
    result = lttui("record", "--when", "150ms", "--keep", "1s", "--seconds", 7, "-o", "a.data")
    assert STALL in result.out and not lttui("triage", "a.data", "--json").json["warnings"]
