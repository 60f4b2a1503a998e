from analyses.model.syscalls import *  # noqa: F403
