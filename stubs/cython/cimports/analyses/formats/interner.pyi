from analyses.formats.interner import *  # noqa: F403
