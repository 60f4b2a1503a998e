"""From a service, or from an incident, to a request's waterfall and on to the timeline."""

import threading

import pytest

from analyses.base.times import Range
from analyses.explain.waterfall import waterfall
from tui.panes.requests import services


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_enter_leads_from_a_service_to_a_stage_on_the_timeline(explore, size):
    ui = explore("busy-workers", size).press("8")
    assert "8 Requests" in ui.lines[1] and "660 ms" in ui.line("▸gunicorn :8000")
    assert "Latency over time" in ui.text and "◆" in ui.text
    assert "storefront" in ui.press("enter", "down").line("▸ 651 ms" if size[0] == 80 else "▸2.244668 s")
    assert "queued at gunicorn :8000" in ui.press("enter").line("▸ 612 ms")
    assert "tax-service asleep" in ui.text and "served by tax-service" in ui.text
    last = waterfall(ui.position.request.worst)[-1]
    ui.press("end", "enter")
    assert ui.position.pane == "timeline" and "back to storefront" in ui.text
    assert ui.position.spotlight.span == Range(last.begin_ns, last.begin_ns + last.duration_ns)
    assert ui.press("escape", "escape").position.pane == "services"


def test_an_incident_that_is_a_request_shows_and_leads_to_the_same_waterfall(explore):
    ui = explore("busy-workers")
    assert "612 ms" in ui.line("queued at gunicorn :8000") and "Waterfall:" in ui.app.widgets.pane.as_text()
    from_triage = ui.press("x").text
    assert ui.position.pane == "waterfall" and ui.press("8", "enter", "down", "enter").text == from_triage


def test_x_on_a_service_opens_its_slowest_request_and_x_again_its_stacks(explore):
    ui = explore("busy-workers").press("8", "down", "x")
    assert "gunicorn waited 634 ms for tax-service" in ui.prose
    assert ui.press("x").position.pane == "triage" and "gunicorn waited 634 ms for tax-service" in ui.prose


def test_a_filter_chooses_services_and_requests(explore):
    ui = explore("busy-workers").press("8").answer("/", ":8000 >600ms")
    assert "tax-service" not in ui.text and ui.line("▸gunicorn").split()[2] == "4"


def test_a_guess_is_called_one_and_a_trace_with_no_requests_says_what_to_record(explore):
    assert "a guess, from wake-ups alone" in explore("tour").press("8").text
    assert "sudo lttui record" in explore("quiet").press("8").prose


def test_requests_are_never_looked_for_on_the_screen_s_thread(explore, monkeypatch):
    threads, find = set(), services.all_requests
    monkeypatch.setattr(services, "all_requests", lambda trace: threads.add(threading.current_thread()) or find(trace))
    explore("busy-workers").press("8", "x", "escape", "enter", "enter")
    assert threads and threading.current_thread() not in threads
