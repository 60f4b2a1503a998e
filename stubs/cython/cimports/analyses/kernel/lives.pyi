from analyses.kernel.lives import *  # noqa: F403
