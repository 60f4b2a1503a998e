"""Syscalls, files and disks."""
