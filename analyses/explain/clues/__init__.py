"""What a trace shows about a cause, beside its share of the time."""
