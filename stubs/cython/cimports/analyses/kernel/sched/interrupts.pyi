from analyses.kernel.sched.interrupts import *  # noqa: F403
