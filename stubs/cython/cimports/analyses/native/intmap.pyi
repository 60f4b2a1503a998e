from analyses.native.intmap import *  # noqa: F403
