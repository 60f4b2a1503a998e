from analyses.kernel.records import *  # noqa: F403
