"""Finds binaries and their debug files, and reads their tables of names."""
