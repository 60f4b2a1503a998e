from analyses.formats.stack_interner import *  # noqa: F403
