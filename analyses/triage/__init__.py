"""Finds the delays that matter, and what caused each. docs/delays.md gives the rules."""
