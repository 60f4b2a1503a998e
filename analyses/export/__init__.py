"""Writes a range of a trace in formats that other tools read."""
