"""Events as text: the kernel's own, and what trace-cmd, perf, atrace and systrace print."""
