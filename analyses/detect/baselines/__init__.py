"""What is usual for each thread, and what departs from it."""
