from analyses.sources.formats.text.fields.atoms import *  # noqa: F403
