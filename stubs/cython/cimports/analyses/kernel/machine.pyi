from analyses.kernel.machine import *  # noqa: F403
