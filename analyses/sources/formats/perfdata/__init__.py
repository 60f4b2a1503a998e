"""perf's perf.data: a file, a pipe's output, or the folder that `--threads` writes."""
