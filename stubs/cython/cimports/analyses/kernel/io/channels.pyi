from analyses.kernel.io.channels import *  # noqa: F403
