from analyses.model.io.syscalls import *  # noqa: F403
