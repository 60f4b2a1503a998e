from analyses.kernel.io.disks import *  # noqa: F403
