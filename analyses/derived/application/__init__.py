"""The table of the application's events, and the spans that pairs of them make."""
