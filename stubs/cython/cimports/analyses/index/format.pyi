from analyses.index.format import *  # noqa: F403
