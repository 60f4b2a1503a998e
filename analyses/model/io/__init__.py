"""Syscalls, descriptors and requests."""
