"""Sentences and advice, from finished values. Nothing here reads a trace."""
