from analyses.kernel.io.calls import *  # noqa: F403
