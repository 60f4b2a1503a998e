from analyses.limits import *  # noqa: F403
