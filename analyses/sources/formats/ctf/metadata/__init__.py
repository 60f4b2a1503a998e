"""Metadata, in TSDL or CTF 2 -> a schema."""
