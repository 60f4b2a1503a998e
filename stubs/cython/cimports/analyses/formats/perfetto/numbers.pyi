from analyses.formats.perfetto.numbers import *  # noqa: F403
