from analyses.sources.formats.ctf.decoder import *  # noqa: F403
