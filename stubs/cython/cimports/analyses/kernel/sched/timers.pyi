from analyses.kernel.sched.timers import *  # noqa: F403
