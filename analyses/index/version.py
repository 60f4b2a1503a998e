"""Change this with `analyses.index.format`, or with anything that alters what the trackers output."""

VERSION = 21
