from analyses.kernel.queues import *  # noqa: F403
