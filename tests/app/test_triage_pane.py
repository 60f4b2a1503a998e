"""The first screen, and the way from it to the proof."""


def test_the_app_opens_on_the_worst_delay_in_a_sentence(explore):
    ui = explore("tour")
    assert ui.line("▸1").split()[1:4] == ["46.3", "ms", "frontend"]
    assert "frontend waited 46.3 ms in read: database was working for 41.7 ms (90%)" in ui.prose
    assert "working  database working 41.7 ms" in ui.line("90% ━")
    assert "perf record" in ui.prose


def test_a_blocked_wait_shows_who_waited_for_whom(explore):
    ui = explore("inversion")
    assert "priority inversion" in ui.prose
    first = ui.lines.index(ui.line("─ futex ─"))
    assert [line[:20].strip() for line in ui.lines[first : first + 4]] == [
        "high-waiter",
        "└ low-holder",
        "mid-spinner",
        "CPU 1",
    ]
    assert "waits 42.2 ms" in ui.line("└ low-holder")


def test_the_charts_mark_the_chosen_delay_among_its_peers(explore):
    ui = explore("tour").press("down", "tab")
    assert "Its delays over time" in ui.text and "Its delays by length" in ui.text
    assert ui.text.count("◆") == 2 and "•" in ui.text and "█" in ui.text


def test_tab_makes_room_for_the_charts_on_a_small_screen(explore):
    ui = explore("inversion")
    assert "◆" not in ui.text
    assert ui.press("tab", "tab").text.count("◆") >= 1


def test_an_incident_is_one_row_and_its_other_victims_lead_to_the_timeline(explore):
    ui = explore("inversion", (200, 50))
    assert "+1" in ui.line("high-waiter") and "low-holder (365) 42.2 ms" in ui.line("also hit  low")
    assert ui.press("tab", "enter").position.spotlight.title.startswith("low-holder ran 42.2 ms late")


def test_enter_frames_the_delay_with_victim_and_culprit(explore):
    ui = explore("tour", (200, 50)).press("down", "enter")
    view = ui.position.view
    assert view.begin < 627_787_000 < 662_100_000 < view.end < view.begin + 60_000_000
    assert "waits 34.3 ms" in ui.line("victim") and "control-loop" in ui.line("victim")
    assert "rt-hog" in ui.line("culprit")


def test_two_keys_lead_from_an_inversion_to_the_event_that_proves_it(explore):
    ui = explore("inversion").send("enter", "enter").settle()
    assert "sched_switch" in ui.line("▸")
    assert all(field in ui.text for field in ("prev_comm=low-holder", "prev_state=0", "next_comm=mid-spinner"))


def test_going_back_restores_each_screen_exactly(explore):
    ui, screens = explore("tour").press("4"), []
    for keys in (["1"], ["down", "down", "enter"], ["w", "j", "l", "enter"], ["down", "enter"], ["3"]):
        screens.append(ui.press(*keys[:-1]).text)
        ui.press(keys[-1])
    for key in ("escape", "backspace", "escape", "backspace"):
        assert ui.press(key).text == screens.pop()


def test_x_explains_a_sleep_that_the_ranking_left_out(explore):
    ui = explore("tour").press("2").answer("/", "logger").answer("g", "250ms").press("x")
    assert "logger" in ui.line("▸x")
    assert "logger waited" in ui.prose and "in clock_nanosleep" in ui.prose


def test_x_on_a_cpu_explains_the_thread_that_it_keeps_waiting(explore):
    ui = explore("tour").press("2", "down").answer("g", "640ms").press("x")
    assert "control-loop ran 34.4 ms late: rt-hog held CPU 1" in ui.prose


def test_filters_narrow_the_ranking(explore):
    ui = explore("tour").answer("/", "control-loop > 10 ms")
    assert "1 of 2" in ui.text and "frontend" not in ui.text
    ui.answer("/", "no-such-thread")
    assert "no thread has the name or tid 'no-such-thread'" in ui.prose
    assert "filter: no-such-thread" in ui.text  # still open, to be corrected


def test_moving_past_the_last_row_ranks_more(explore):
    ui = explore("tour").press("end", "down", "end")  # the first move unfolds the lesser rows
    assert "20 of 20" in ui.text
    assert "of 20" not in ui.press("down").line("Incidents")


def test_a_quiet_trace_says_that_nothing_stands_out(explore):
    assert "Nothing stands out" in explore("quiet").text


def test_lost_events_are_said_plainly(explore):
    ui = explore("lost-events")
    assert "events lost (i)" in ui.lines[0] and "but lttui cannot be sure" in ui.prose
    assert ui.prose.count("25,653 events lost") == 2  # in the corner, and above the table
    assert "lttui cannot be sure what happened from" in ui.press("i").prose


def test_missing_events_lead_to_the_command_that_adds_them(explore):
    ui = explore("switch-only", (200, 50))
    assert "no wake-ups and 7 more (i)" in ui.lines[0]
    assert "lttng enable-event" in ui.press("i").text


def test_begin_and_end_set_the_first_view(explore):
    ui = explore("tour", begin="800ms", end="+100ms")
    assert "visible range, 800 ms to 900 ms" in ui.text and "IRQ 36 slowdev" in ui.line("▸1")
