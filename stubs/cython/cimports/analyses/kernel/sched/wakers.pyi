from analyses.kernel.sched.wakers import *  # noqa: F403
