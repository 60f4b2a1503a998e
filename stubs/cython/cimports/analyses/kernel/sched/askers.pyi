from analyses.kernel.sched.askers import *  # noqa: F403
