from analyses.sources.formats.perfetto.payloads import *  # noqa: F403
