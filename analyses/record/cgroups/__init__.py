"""What the recorder finds out about cgroups: their paths, names, limits and counters."""
