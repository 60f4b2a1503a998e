from analyses.kernel.sched.lives import *  # noqa: F403
