"""The I/O tab: files and disks."""
