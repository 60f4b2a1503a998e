"""Reads the Common Trace Format: metadata, packets and events."""
