"""Who is charged while a managed runtime holds its program up. Where a cause names the runtime, that is its detail."""

from analyses.explain.causes.entry import Causes, Match
from analyses.explain.causes.sleep import Sleep
from analyses.explain.clues.runtimes import Pause, gil_holder, pause_of
from analyses.model.delays.causes import About, Activity, CauseType

PAUSES: Causes[Sleep] = Causes()


def _pause(kind: str, why: str, advice: str) -> CauseType:
    return CauseType(
        kind=kind,
        activity=Activity.STOPPED,
        about=About.THREAD,
        name="{program}",
        label=f"{{program}} stopped {why}",
        clause=f"{{program}} stopped for {{amount}} {why}",
        advice=advice,
        goes_on=True,
    )


def _stopped_for(pause: Pause, sleep: Sleep) -> Match:
    found = pause_of(sleep.trace, sleep.span, sleep.ending)
    return (sleep.waker, found[1]) if found and found[0] is pause else None


@PAUSES.add(_pause("gc", "for garbage collection", "{pause_advice}"))
def _collection(sleep: Sleep) -> Match:
    return _stopped_for(Pause.COLLECTION, sleep)


@PAUSES.add(_pause("gc", "for what was likely garbage collection", "{pause_advice}"))
def _likely_collection(sleep: Sleep) -> Match:
    return _stopped_for(Pause.LIKELY_COLLECTION, sleep)


@PAUSES.add(_pause("safepoint", "at a safepoint", "{safepoint_advice}"))
def _safepoint(sleep: Sleep) -> Match:
    return _stopped_for(Pause.OTHER, sleep)


@PAUSES.add(
    CauseType(
        kind="gil",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        label="likely the GIL, held by {subject}",
        awaited="what was likely Python's GIL, held by {who}",
        advice="Only one of a Python process's threads runs at a time. Move the work of {subject} ({tid}) to another "
        "process, or into code that releases the GIL.",
        goes_on=True,
    )
)
def _gil(sleep: Sleep) -> Match:
    return gil_holder(sleep.trace, sleep.span) or None


# Samples show this, on any thread of the program.
COLLECTING = CauseType(
    kind="gc",
    activity=Activity.WORKING,
    about=About.THREAD,
    name="{program}",
    label="{program} in garbage collection",
    clause="{program} spent {amount} on garbage collection",
    advice="{pause_advice}",
)
