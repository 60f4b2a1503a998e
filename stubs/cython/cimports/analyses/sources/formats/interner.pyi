from analyses.sources.formats.interner import *  # noqa: F403
