from analyses.sources.formats.speller import *  # noqa: F403
