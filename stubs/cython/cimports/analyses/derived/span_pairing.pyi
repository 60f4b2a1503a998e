from analyses.derived.span_pairing import *  # noqa: F403
