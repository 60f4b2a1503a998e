"""`python bt2_events.py FOLDER...` prints each event as bt2 sees it, as JSON. It shares no code with lttui."""

import json
import sys

import bt2


def plain(field):
    if field is None:
        return {}
    if isinstance(field, bt2._IntegerFieldConst):
        return int(field)
    if isinstance(field, bt2._StringFieldConst):
        return str(field) if len(field) else ""  # bt2 2.0.4 leaves old text in an empty string
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(field[name]) for name in field}
    if isinstance(field, bt2._VariantFieldConst):
        return plain(field.selected_option)
    if isinstance(field, bt2._RealFieldConst):
        return float(field)
    return [plain(element) for element in field]


source = bt2.ComponentSpec.from_named_plugin_and_component_class("ctf", "fs", {"inputs": sys.argv[1:]})
for message in bt2.TraceCollectionMessageIterator(source):
    if isinstance(message, bt2._EventMessageConst):
        event = message.event
        context = {**plain(event.common_context_field), **plain(event.specific_context_field)}
        payload = plain(event.payload_field)
        cpu = payload["perf_cpu"] if "perf_cpu" in payload else int(event.packet.context_field["cpu_id"])
        print(json.dumps([message.default_clock_snapshot.ns_from_origin, cpu, event.name, context, payload]))
