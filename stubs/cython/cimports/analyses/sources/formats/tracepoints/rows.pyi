from analyses.sources.formats.tracepoints.rows import *  # noqa: F403
