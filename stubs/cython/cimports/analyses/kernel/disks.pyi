from analyses.kernel.disks import *  # noqa: F403
