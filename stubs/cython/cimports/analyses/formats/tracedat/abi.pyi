from analyses.formats.tracedat.abi import *  # noqa: F403
