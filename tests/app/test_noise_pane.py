"""The view of noise, and the way to it from the timeline."""

from tests.support.scene import MS, Scene
from tui.drawing.scale import Scale
from tui.timeline.painting import Painter
from tui.timeline.tracks import Track, TrackKind


def test_a_key_leads_from_a_cpu_s_row_to_its_noise_and_enter_to_the_longest_run(explore):
    ui = explore("tour").press("2", "home")
    while ui.position.track != Track(TrackKind.CPU, 1):
        ui.press("down")
    ui.press("I")
    assert (ui.position.pane, "CPU 1 was disturbed" in ui.prose) == ("noise", True)
    ui.answer("/", "cpu:1 slowdev")
    assert "Write other CPUs to /proc/irq/36/smp_affinity_list" in ui.prose
    assert "IRQ 36 slowdev took" in ui.press("enter").prose
    assert (ui.position.pane, ui.position.track.original) == ("timeline", Track(TrackKind.CPU, 1))
    assert "control-loop" in ui.press("escape", "x").prose


def test_the_list_of_cpus_leads_to_one_cpu_and_then_to_its_quiet_stretch(explore):
    ui = (
        explore("tour", size=(120, 30)).press("3", "v").answer("/", "thread:control-loop").press("tab", "down", "enter")
    )
    assert "filter: cpu:1 thread:control-loop" in ui.prose and "Its workload, control-loop (238)," in ui.prose
    assert "CPU 1 was quiet for" in ui.press("tab", "enter").prose


def test_a_cpu_that_only_takes_short_interrupts_is_not_drawn_as_idle():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "init").switch(0, None).irq(55, 55.001)
    trace = scene.build()
    row = Painter(trace, Scale(trace.whole, 10), None).row(Track(TrackKind.CPU, 0))
    assert row.text == "·····┸····"
