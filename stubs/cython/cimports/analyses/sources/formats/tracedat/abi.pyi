from analyses.sources.formats.tracedat.abi import *  # noqa: F403
