"""The I/O tab: files, disks and syscalls."""
