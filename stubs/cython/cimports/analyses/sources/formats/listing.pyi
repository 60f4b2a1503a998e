from analyses.sources.formats.listing import *  # noqa: F403
