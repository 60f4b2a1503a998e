from analyses.model.lists import *  # noqa: F403
