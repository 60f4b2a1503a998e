"""Addresses to names. A wrong name is worse than an address, so each source must fit the trace."""
