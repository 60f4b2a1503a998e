"""Containers that compiled code can use without the GIL."""
