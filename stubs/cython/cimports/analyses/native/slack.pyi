from analyses.native.slack import *  # noqa: F403
