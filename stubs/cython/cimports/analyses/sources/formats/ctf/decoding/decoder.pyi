from analyses.sources.formats.ctf.decoding.decoder import *  # noqa: F403
