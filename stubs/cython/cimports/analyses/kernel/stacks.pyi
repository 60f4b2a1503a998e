from analyses.kernel.stacks import *  # noqa: F403
