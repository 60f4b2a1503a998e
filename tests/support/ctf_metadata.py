"""The metadata for the streams that `ctf_writer` writes, as TSDL and as CTF 2."""

import json
import struct
from uuid import UUID

EPOCH_OFFSET_S = 1_700_000_000
ENVIRONMENT = {
    "hostname": "written",
    "domain": "kernel",
    "kernel_release": "6.1.0",
    "tracer_name": "lttng-modules",
    "tracer_major": 2,
    "tracer_minor": 13,
    "tracer_patchlevel": 9,
}
_CONTEXT_ROLES = {
    "timestamp_begin": "default-clock-timestamp",
    "timestamp_end": "packet-end-default-clock-timestamp",
    "content_size": "packet-content-length",
    "packet_size": "packet-total-length",
    "packet_seq_num": "packet-sequence-number",
    "events_discarded": "discarded-event-record-counter-snapshot",
}


def _context_roles(shape):
    return {name: role for name, role in _CONTEXT_ROLES.items() if shape.numbered or name != "packet_seq_num"}


def _header_bits(shape):
    """Of the short form's id and time, and the alignment of the whole header."""
    id_bits, time_bits, align = (5, 27, 32) if shape.header == "compact" else (16, 32, 16)
    return id_bits, time_bits, align if shape.aligned else 8


def _align(shape, bits):
    return 1 if bits % 8 else bits if shape.aligned else 8


def tsdl(shape, events, environment, uuid):
    def integer(bits, more=""):
        return f"integer {{ size = {bits}; align = {_align(shape, bits)}; {more}}}"

    def time(bits):
        return integer(bits, "map = clock.monotonic.value; ")

    def field(name, kind):
        if kind == "string":
            return f"string _{name};"
        if kind == "comm":
            return f"{integer(8, 'encoding = UTF8; ')} _{name}[16];"
        number = integer(8 * struct.calcsize(kind[0]), f"signed = {int(kind[0].islower())}; ")
        return f"{number} _{name}{kind[1:].replace('[', '[_')};"

    id_bits, time_bits, header_align = _header_bits(shape)
    escape = (1 << id_bits) - 1
    context = [f"{time(64) if 'timestamp' in name else integer(64)} {name};" for name in _context_roles(shape)]
    text = f"""/* CTF 1.8 */
trace {{
    major = 1;
    minor = 8;
    uuid = "{UUID(bytes=uuid)}";
    byte_order = {"be" if shape.big_endian else "le"};
    packet.header := struct {{
        {integer(32)} magic;
        {integer(8)} uuid[16];
        {integer(32)} stream_id;
        {f"{integer(64)} stream_instance_id;" if shape.numbered else ""}
    }};
}};
env {{ {" ".join(f"{key} = {json.dumps(value)};" for key, value in environment.items())} }};
clock {{ name = "monotonic"; freq = 1000000000; offset_s = {EPOCH_OFFSET_S}; }};
stream {{
    id = 0;
    packet.context := struct {{ {" ".join(context)} {integer(32)} cpu_id; }};
    event.header := struct {{
        enum : {integer(id_bits)} {{ compact = 0 ... {escape - 1}, extended = {escape} }} id;
        variant <id> {{
            struct {{ {time(time_bits)} timestamp; }} compact;
            struct {{ {integer(32)} id; {time(64)} timestamp; }} extended;
        }} v;
    }} align({header_align});
}};
"""
    for number, (name, kinds) in enumerate(events.items()):
        fields = "".join(f"        {field(*item)}\n" for item in kinds.items())
        text += f'event {{\n    name = "{name}";\n    id = {number};\n    stream_id = 0;\n'
        text += f"    fields := struct {{\n{fields}    }};\n}};\n"
    return text


def in_packets(text, shape, uuid):
    packets = b""
    for start in range(0, len(text), 900):
        content = text[start : start + 900]
        sizes = 8 * (37 + len(content)), 8 * 1024
        header = struct.pack(shape.order + "I16sIII3xBB", 0x75D11D57, uuid, 0, *sizes, 1, 8)
        packets += (header + content).ljust(1024, b"\0")
    return packets


def structure(members, **more):
    classes = [{"name": name, "field-class": member} for name, member in members.items()]
    return {"type": "structure", "member-classes": classes, **more}


def ctf2(shape, events, environment, uuid):
    """A list of fragments."""

    def integer(bits, *roles, signed=False):
        return {
            "type": f"fixed-length-{'signed' if signed else 'unsigned'}-integer",
            "length": bits,
            "byte-order": "big-endian" if shape.big_endian else "little-endian",
            "alignment": _align(shape, bits),
            **({"roles": list(roles)} if roles else {}),
        }

    def field(kind):
        if kind == "string":
            return {"type": "null-terminated-string"}
        if kind == "comm":
            return {"type": "static-length-string", "length": 16}
        number = integer(8 * struct.calcsize(kind[0]), signed=kind[0].islower())
        array = {"type": "dynamic-length-array", "length-field-location": {"path": [kind[2:-1]]}}
        return {**array, "element-field-class": number} if "[" in kind else number

    def option(name, low, high, members):
        return {"name": name, "selector-field-ranges": [[low, high]], "field-class": structure(members)}

    id_bits, time_bits, header_align = _header_bits(shape)
    escape, class_id, clock = (1 << id_bits) - 1, "event-record-class-id", "default-clock-timestamp"
    options = [
        option("compact", 0, escape - 1, {"timestamp": integer(time_bits, clock)}),
        option("extended", escape, escape, {"id": integer(32, class_id), "timestamp": integer(64, clock)}),
    ]
    variant = {"type": "variant", "selector-field-location": {"path": ["id"]}, "options": options}
    event_header = structure({"id": integer(id_bits, class_id), "v": variant}, **{"minimum-alignment": header_align})
    packet_header = {
        "magic": integer(32, "packet-magic-number"),
        "uuid": {"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]},
        "stream_id": integer(32, "data-stream-class-id"),
        **({"stream_instance_id": integer(64, "data-stream-id")} if shape.numbered else {}),
    }
    context = {name: integer(64, role) for name, role in _context_roles(shape).items()}
    offset = {"seconds": EPOCH_OFFSET_S}
    return [
        {"type": "preamble", "version": 2, "uuid": list(uuid)},
        {"type": "trace-class", "environment": environment, "packet-header-field-class": structure(packet_header)},
        {"type": "clock-class", "id": "monotonic", "frequency": 10**9, "offset-from-origin": offset},
        {
            "type": "data-stream-class",
            "default-clock-class-id": "monotonic",
            "packet-context-field-class": structure({**context, "cpu_id": integer(32)}),
            "event-record-header-field-class": event_header,
        },
        *(
            {
                "type": "event-record-class",
                "id": number,
                "name": name,
                "payload-field-class": structure({key: field(kind) for key, kind in kinds.items()}),
            }
            for number, (name, kinds) in enumerate(events.items())
        ),
    ]
