from analyses.kernel.askers import *  # noqa: F403
