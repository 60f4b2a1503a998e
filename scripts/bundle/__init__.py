"""Builds the one-file bundle. The Makefile runs it on a Python of the version that it carries, for the bytecode."""
