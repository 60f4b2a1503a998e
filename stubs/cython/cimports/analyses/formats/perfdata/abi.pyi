from analyses.formats.perfdata.abi import *  # noqa: F403
