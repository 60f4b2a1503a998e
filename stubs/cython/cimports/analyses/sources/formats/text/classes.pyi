from analyses.sources.formats.text.classes import *  # noqa: F403
