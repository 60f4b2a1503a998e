from analyses.kernel.sched.cpus import *  # noqa: F403
