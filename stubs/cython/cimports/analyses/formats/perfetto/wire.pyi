from analyses.formats.perfetto.wire import *  # noqa: F403
