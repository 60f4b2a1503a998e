from analyses.kernel.sched.queues import *  # noqa: F403
