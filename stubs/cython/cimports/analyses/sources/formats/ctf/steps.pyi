from analyses.sources.formats.ctf.steps import *  # noqa: F403
