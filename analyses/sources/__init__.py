"""Where events come from: finding a trace, reading its format, and the dialect of its tracer."""
