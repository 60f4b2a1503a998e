from analyses.sources.formats.shapes import *  # noqa: F403
