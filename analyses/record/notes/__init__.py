"""What leaves no event, and so is read from /proc: descriptors, sockets and counters."""
