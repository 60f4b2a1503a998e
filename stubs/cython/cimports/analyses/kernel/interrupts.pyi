from analyses.kernel.interrupts import *  # noqa: F403
