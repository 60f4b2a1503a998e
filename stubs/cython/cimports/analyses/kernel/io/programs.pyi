from analyses.kernel.io.programs import *  # noqa: F403
