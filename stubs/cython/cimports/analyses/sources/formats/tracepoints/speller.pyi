from analyses.sources.formats.tracepoints.speller import *  # noqa: F403
