"""Cgroups: their names, their limits, and their threads."""
