from analyses.kernel.tables import *  # noqa: F403
