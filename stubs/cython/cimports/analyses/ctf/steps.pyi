from analyses.ctf.steps import *  # noqa: F403
