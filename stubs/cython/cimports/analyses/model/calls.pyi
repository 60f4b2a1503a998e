from analyses.model.calls import *  # noqa: F403
