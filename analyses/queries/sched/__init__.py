"""CPUs, interrupts, threads and processes."""
