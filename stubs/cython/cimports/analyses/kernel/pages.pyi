from analyses.kernel.pages import *  # noqa: F403
