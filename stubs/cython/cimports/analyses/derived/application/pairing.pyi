from analyses.derived.application.pairing import *  # noqa: F403
