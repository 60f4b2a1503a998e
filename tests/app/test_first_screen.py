"""The first screen, a ticket and a page lead with the incident, and say when lttui cannot be sure."""

import pytest

from tests.commands.conftest import lttui
from tests.support.needs import BUNDLED
from tui.drawing.lines import wrapped
from tui.drawing.table import lay_out
from tui.panes.triage import incidents

__all__ = ["lttui"]


def table(ui):
    return ui.app.widgets.pane.focused().rows


def test_far_shorter_rows_are_folded_until_the_user_moves_on_to_them(explore):
    ui = explore("mutex-stacks")
    assert len(table(ui)) == 1 and "The other delays are far shorter" in ui.text
    ui.press("down")
    assert len(table(ui)) > 1 and "▸ 2" in ui.text.replace("▸2", "▸ 2") and "far shorter" not in ui.text


def test_the_report_folds_them_too_but_not_for_a_script_or_with_a_limit(lttui):
    trace = BUNDLED / "mutex-stacks"
    folded = lttui("triage", trace).out
    assert "\n2. " not in folded and "far shorter" in folded
    assert "\n2. " in lttui("triage", trace, "--limit", 20).out
    assert max(row["incident"] for row in lttui("triage", trace, "--json").json["rows"]) > 1


def test_nothing_is_folded_where_nothing_stands_out(lttui):
    report = lttui("triage", BUNDLED / "quiet").out
    assert "Nothing stands out" in report and "\n5. " in report and "far shorter" not in report


def test_a_long_cause_is_cut_and_pushes_no_figure_out(explore):
    row = table(explore("tour"))[0]
    row = incidents.Row(**vars(row) | {"cause": "CPU quota of checkout-frontend-canary-63c72d00d-147e1/pricing"})
    layout = lay_out(incidents._COLUMNS, [row], 80, None, False)
    assert {"times", "at"} <= set(layout.titles)
    assert "/pricing" in layout.row(row, 80, incidents.PLAIN, False).text


@pytest.mark.parametrize(
    ("name", "reason", "remedy"),
    [("lost-events", "25,653 events lost on", "Use larger buffers"), ("switch-only", "no wake-ups;", "enable-event")],
)
def test_the_app_and_the_report_say_why_they_cannot_be_sure_and_what_to_do(explore, lttui, name, reason, remedy):
    for text in (lttui("triage", BUNDLED / name).out, explore(name).prose):
        assert "cannot be sure" in text and reason in text and remedy in text


def test_the_app_says_where_a_named_programs_time_went(explore):
    assert "Where the time of logger (239) went" in explore("tour").answer("/", "logger").prose


def test_a_ticket_and_a_page_lead_with_the_sentence_the_waterfall_and_the_advice(explore):
    pane = explore("busy-workers").app.widgets.pane
    ticket, page = pane.as_text(), pane.as_page()
    assert ticket.startswith("storefront waited 651 ms")
    assert ticket.index("Waterfall:") < ticket.index("Next:") < ticket.index("Causes:") < ticket.index("under 1%")
    assert "(<1%)" not in ticket
    marks = ["<h1>storefront", "<h2>Waterfall", "<h2>What to do next", "<h2>What took", "causes under 1%</summary>"]
    assert sorted(marks, key=page.index) == marks


def test_a_command_stays_on_one_line_and_a_long_one_breaks_after_its_commas():
    def lines(text):
        return [strip.text.strip() for strip in wrapped(text, 44)]

    assert lines("You can profile it well with `perf record -g -t 243`.")[1] == "`perf record -g -t 243`."
    events = "sched:sched_switch,sched:sched_waking,irq:irq_handler_entry"
    assert lines(f"perf record -e {events}") == [
        "perf record -e sched:sched_switch,",
        "sched:sched_waking,irq:irq_handler_entry",
    ]
