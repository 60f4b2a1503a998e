"""Delays and their causes, and the figures that judge them."""
