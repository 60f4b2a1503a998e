"""Turns kernel events into spans of CPU, thread and interrupt state. Knows nothing of CTF."""
