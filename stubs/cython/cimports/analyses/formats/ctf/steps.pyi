from analyses.formats.ctf.steps import *  # noqa: F403
