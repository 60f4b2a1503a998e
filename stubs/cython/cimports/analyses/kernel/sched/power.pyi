from analyses.kernel.sched.power import *  # noqa: F403
