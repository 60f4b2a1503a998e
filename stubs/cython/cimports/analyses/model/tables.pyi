from analyses.model.tables import *  # noqa: F403
