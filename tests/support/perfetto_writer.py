"""Writes a Perfetto trace with Perfetto's own protobuf classes."""

import zlib
from itertools import groupby

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.sources.formats.bounded import zstd
from tests.support.perfdata_writer import WALL_CLOCK
from tests.support.tracepoints import MS, START


def add_event(bundle, happening):
    event = bundle.event.add(timestamp=happening.time, pid=happening.tid, common_flags=happening.flags)
    if happening.name in event.DESCRIPTOR.fields_by_name:
        message = getattr(event, happening.name)
        message.CopyFrom(type(message)(**happening.fields))
        return
    event.generic.event_name = happening.name
    for name, value in happening.fields.items():
        event.generic.field.add(name=name, **{"str_value" if isinstance(value, str) else "int_value": value})


def add_compact(compact, happening):
    fields = happening.fields
    comm = fields.get("next_comm", fields.get("comm"))
    if comm not in compact.intern_table:
        compact.intern_table.append(comm)
    index = list(compact.intern_table).index(comm)
    if happening.name == "sched_switch":
        columns = {f"switch_{name}": fields[name] for name in ("prev_state", "next_pid", "next_prio")}
        columns |= {"switch_next_comm_index": index, "switch_timestamp": happening.time - sum(compact.switch_timestamp)}
    else:
        columns = {f"waking_{name}": fields[name] for name in ("pid", "prio", "target_cpu")}
        columns |= {"waking_comm_index": index, "waking_timestamp": happening.time - sum(compact.waking_timestamp)}
        columns["waking_common_flags"] = happening.flags
    for name, value in columns.items():
        getattr(compact, name).append(value)


def packets(story, is_compact=False):
    trace = protos.Trace()
    clocks = trace.packet.add().clock_snapshot.clocks
    clocks.add(clock_id=protos.BUILTIN_CLOCK_BOOTTIME, timestamp=START)
    clocks.add(clock_id=protos.BUILTIN_CLOCK_REALTIME, timestamp=WALL_CLOCK)
    trace.packet.add().system_info.utsname.MergeFrom(protos.Utsname(release="6.1.0", machine="x86_64"))
    tree = trace.packet.add().process_tree
    tree.processes.add(pid=100, ppid=1, cmdline=["/usr/bin/server"])
    tree.processes.add(pid=4242, ppid=1, cmdline=["/usr/bin/spinner"])
    tree.threads.add(tid=101, tgid=100)
    is_first = True
    for _, period in groupby(story, lambda event: event.time // (10 * MS)):
        bundle = None
        for event in sorted(period, key=lambda event: event.cpu):
            if bundle is None or bundle.cpu != event.cpu or event.lost_before:
                bundle = trace.packet.add(
                    trusted_packet_sequence_id=2, previous_packet_dropped=int(is_first)
                ).ftrace_events
                bundle.cpu, bundle.lost_events, is_first = event.cpu, bool(event.lost_before), False
            if is_compact and event.name in ("sched_switch", "sched_waking"):
                add_compact(bundle.compact_sched, event)
            else:
                add_event(bundle, event)
    return trace


def write_perfetto(path, story, is_compact=False, compression=None):
    trace = packets(story, is_compact)
    if compression:
        plain, trace = trace.packet, protos.Trace()
        for first in range(0, len(plain), 5):
            inner = protos.Trace(packet=plain[first : first + 5]).SerializeToString()
            if compression == "zlib":
                trace.packet.add(compressed_packets=zlib.compress(inner))
            else:
                trace.packet.add(zstd_compressed_packets=zstd.compress(inner))
    path.write_bytes(trace.SerializeToString())
    return path


def write_track_events(path, story):
    """Thread 101 is in the slice `query` from 3 ms to 5 ms. Its name is interned, and its clock incremental."""
    track_event = protos.TrackEvent
    trace = packets(story)
    opening = trace.packet.add(trusted_packet_sequence_id=9, incremental_state_cleared=True)
    opening.trace_packet_defaults.timestamp_clock_id = 64
    opening.trace_packet_defaults.track_event_defaults.track_uuid = 5
    opening.clock_snapshot.clocks.add(clock_id=protos.BUILTIN_CLOCK_BOOTTIME, timestamp=START)
    opening.clock_snapshot.clocks.add(clock_id=64, timestamp=77, is_incremental=True, unit_multiplier_ns=1000)
    opening.interned_data.event_names.add(iid=1, name="query")
    track = trace.packet.add(trusted_packet_sequence_id=9).track_descriptor
    track.uuid, track.thread.tid = 5, 101
    for delta, kind in (
        (3000, track_event.TYPE_SLICE_BEGIN),
        (500, track_event.TYPE_INSTANT),
        (1500, track_event.TYPE_SLICE_END),
    ):
        trace.packet.add(trusted_packet_sequence_id=9, timestamp=delta, track_event=track_event(type=kind, name_iid=1))
    path.write_bytes(trace.SerializeToString())
    return path
