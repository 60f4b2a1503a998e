from analyses.formats.tracepoints.rows import *  # noqa: F403
