from analyses.kernel.scheduler import *  # noqa: F403
