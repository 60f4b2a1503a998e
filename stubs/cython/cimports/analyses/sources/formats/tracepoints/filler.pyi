from analyses.sources.formats.tracepoints.filler import *  # noqa: F403
