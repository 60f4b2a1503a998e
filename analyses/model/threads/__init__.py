"""Whose a thread is, and what its name tells."""
