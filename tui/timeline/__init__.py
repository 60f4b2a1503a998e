"""Rows of time: which there are, how each is drawn, and how a cursor moves along them."""
