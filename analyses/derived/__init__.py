"""Tables that are derived from the raw events at their first use, and then cached with the index."""
