"""The Threads tab: threads, processes, groups, periods, and the breakdown of their time."""
