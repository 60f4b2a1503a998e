from analyses.base.limits import *  # noqa: F403
