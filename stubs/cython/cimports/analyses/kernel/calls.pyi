from analyses.kernel.calls import *  # noqa: F403
