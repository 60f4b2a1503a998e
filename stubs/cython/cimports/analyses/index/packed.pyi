from analyses.index.packed import *  # noqa: F403
