"""What took the time: the critical path of any stretch of a thread, with each nanosecond charged once."""
