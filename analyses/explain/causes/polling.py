"""Who is charged while a thread polls or spins. The subject is the thread that it likely waits for."""

from analyses.model.delays.causes import About, Activity, CauseType


def _polling(verb: str) -> CauseType:
    return CauseType(
        kind="poll",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        label="polling, likely for {subject}",
        clause=f"{{sufferer}} {verb} for {{amount}}, likely waiting for {{who}}",
        advice="Shorten what {subject} does while others wait for it, and let them block in place of polling."
        "{inner_advice}",
        goes_on=True,
    )


POLLED, SPUN = _polling("polled"), _polling("spun")
