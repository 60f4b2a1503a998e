from analyses.model.io.calls import *  # noqa: F403
