"""Groups in the explorer."""

import pytest

from tests.groups.files import APP


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_groups_shows_limits_and_threads_and_leads_to_a_group_s_delays(explore, pod, size):
    ui = explore(pod, size).press("4", "v", "v")
    assert "80.0 ms" in ui.line("▸checkout-frontend") and "20.0 ms of CPU in each 100 ms, memory.max 1.0 GiB" in ui.text
    assert "http" in ui.press("enter", "down").line("▸100") and ui.press("enter").position.pane == "threads"
    ui.press("escape", "x")
    assert ui.position.pane == "triage" and ui.position.filters["triage"].text == f"group:{APP}"
    assert f"{APP} was throttled for 70.0 ms" in ui.prose


def test_threads_shows_the_group_even_if_its_name_is_long_and_filters_by_it(explore, pod):
    ui = explore(pod).press("4")
    assert "backup.service" in ui.line("tar") and "/server" in ui.line("reindex")
    assert "1 of 2" in ui.answer("/", "group:server").text and "pid 100 (1 inside) in checkout" in ui.text


def test_a_filter_for_a_group_that_the_trace_lacks_says_so(explore, pod):
    assert "did you mean backup.service?" in explore(pod).answer("/", "group:back").prose


def test_the_timeline_has_processes_under_their_groups_which_fold(explore, pod):
    ui = explore(pod, (120, 30)).press("2")
    at = ui.lines.index(ui.line(f"▾ {APP}"))
    assert "http, pid 100 (1 inside)" in ui.lines[at + 1]
    assert "20.0 ms of CPU in each 100 ms" in ui.answer("/", "server").text
    assert "http, pid 100" not in ui.press("space").text and ui.press("t").position.pane == "groups"


def test_an_odd_name_stays_text_and_can_be_explained(explore, pod):
    ui = explore(pod).press("4", "v", "v").answer("/", "1+1")
    assert r"▸=1+1 [b]\x1b[2J'\n" in ui.text and ui.press("x").position.pane == "triage"


def test_a_trace_with_no_groups_says_how_to_record_them(explore):
    assert "sudo lttui record" in explore("tour").press("4", "v", "v").prose
