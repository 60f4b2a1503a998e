"""Perfetto's traces, as far as they hold ftrace events. Source: protos/perfetto/trace/ in Perfetto.

Compiled code reads the events' bundles. Perfetto's own protobuf classes give the events' names and fields, and read
the few other packets that matter.
"""
