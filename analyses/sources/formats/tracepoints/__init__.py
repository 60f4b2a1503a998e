"""What perf.data, trace.dat, text and Perfetto share: all four hold the kernel's own tracepoints.

A `Container` knows one kind of file. Its `Locator` finds the events in a stretch of bytes, and its `Filler` reads
their fields. The survey passes over the file once, to cut it into pieces and learn what it holds. Indexing and the
event list then decode pieces in the order of their times, whatever their order in the file.
"""
