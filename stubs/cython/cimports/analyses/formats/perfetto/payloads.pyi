from analyses.formats.perfetto.payloads import *  # noqa: F403
