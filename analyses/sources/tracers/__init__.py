"""From a tracer's events to records. Each tracer's dialect is one `Tracer`."""
