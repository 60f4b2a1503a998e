"""The trackers of syscalls, connections and disks."""
