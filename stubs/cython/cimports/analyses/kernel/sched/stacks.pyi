from analyses.kernel.sched.stacks import *  # noqa: F403
