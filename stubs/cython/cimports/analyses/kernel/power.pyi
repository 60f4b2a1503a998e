from analyses.kernel.power import *  # noqa: F403
