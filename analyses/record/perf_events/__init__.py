"""The running kernel's events, from `perf_event_open`: which to ask for, and their ring buffers."""
