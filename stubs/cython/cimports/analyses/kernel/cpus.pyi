from analyses.kernel.cpus import *  # noqa: F403
