"""Kernel trace analysis."""
