from analyses.kernel.merge import *  # noqa: F403
