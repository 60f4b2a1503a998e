from analyses.sources.formats.tracepoints.locator import *  # noqa: F403
