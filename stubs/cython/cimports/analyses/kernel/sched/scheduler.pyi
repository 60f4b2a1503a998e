from analyses.kernel.sched.scheduler import *  # noqa: F403
