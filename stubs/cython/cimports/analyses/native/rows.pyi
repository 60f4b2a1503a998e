from analyses.native.rows import *  # noqa: F403
