from analyses.kernel.timers import *  # noqa: F403
