"""The table of syscalls, with their results and their files."""
