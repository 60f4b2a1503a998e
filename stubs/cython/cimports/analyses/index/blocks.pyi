from analyses.index.blocks import *  # noqa: F403
