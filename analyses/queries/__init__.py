"""One module a question about an open trace."""
