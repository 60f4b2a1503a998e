from analyses.kernel.state import *  # noqa: F403
