from analyses.sources.formats.text.atoms import *  # noqa: F403
