"""The CPUs tab: the timeline."""
