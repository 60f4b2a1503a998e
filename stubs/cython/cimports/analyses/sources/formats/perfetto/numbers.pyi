from analyses.sources.formats.perfetto.numbers import *  # noqa: F403
