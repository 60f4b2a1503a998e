from analyses.model.application import *  # noqa: F403
