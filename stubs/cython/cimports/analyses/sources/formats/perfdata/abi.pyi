from analyses.sources.formats.perfdata.abi import *  # noqa: F403
