"""The Threads tab: threads, processes, and the breakdown of their time."""
