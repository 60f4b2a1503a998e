from analyses.kernel.stalls import *  # noqa: F403
