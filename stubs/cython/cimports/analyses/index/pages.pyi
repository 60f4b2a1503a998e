from analyses.index.pages import *  # noqa: F403
