from analyses.model.records import *  # noqa: F403
