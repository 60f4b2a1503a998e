from analyses.sources.formats.perfetto.wire import *  # noqa: F403
