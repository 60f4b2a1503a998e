from analyses.formats.text.classes import *  # noqa: F403
