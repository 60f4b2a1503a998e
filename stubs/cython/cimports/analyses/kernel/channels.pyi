from analyses.kernel.channels import *  # noqa: F403
