from analyses.formats.tracepoints.filler import *  # noqa: F403
