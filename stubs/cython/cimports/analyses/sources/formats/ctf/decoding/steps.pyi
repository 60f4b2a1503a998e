from analyses.sources.formats.ctf.decoding.steps import *  # noqa: F403
