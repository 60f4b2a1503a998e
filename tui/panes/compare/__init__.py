"""The Compare tab: what differs from a good run."""
