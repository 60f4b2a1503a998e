from analyses.sources.formats.stack_interner import *  # noqa: F403
