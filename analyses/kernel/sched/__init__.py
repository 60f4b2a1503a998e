"""The trackers of CPUs and threads: who runs, who waits, and who woke whom."""
