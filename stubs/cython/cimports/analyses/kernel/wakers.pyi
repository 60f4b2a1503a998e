from analyses.kernel.wakers import *  # noqa: F403
