from analyses.native.word_lists import *  # noqa: F403
