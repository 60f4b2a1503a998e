from analyses.kernel.programs import *  # noqa: F403
