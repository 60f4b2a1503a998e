from analyses.formats.tracepoints.locator import *  # noqa: F403
