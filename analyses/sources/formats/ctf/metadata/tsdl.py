"""Parses the top level of TSDL metadata: its trace, env, clock, stream and event blocks."""

import re
from collections import ChainMap
from dataclasses import dataclass, field, replace

from analyses.base.errors import MetadataError, UnsupportedError
from analyses.base.times import GIGA
from analyses.sources.formats.ctf.metadata.fields import FieldClass, HeaderRole, Integer, Structure, Variant
from analyses.sources.formats.ctf.metadata.schema import Clock, EventClass, Schema, StreamClass
from analyses.sources.formats.ctf.metadata.tsdl_tokens import DECIMAL, PLAIN, Character, Tokens
from analyses.sources.formats.ctf.metadata.tsdl_types import BIG_ENDIAN, Attributes, TypeParser

# TSDL gives header fields their meaning by name, where CTF 2 has roles.
_PACKET_ROLES = {
    "magic": HeaderRole.MAGIC,
    "stream_id": HeaderRole.STREAM_CLASS,
    "stream_instance_id": HeaderRole.STREAM,
    "timestamp_begin": HeaderRole.CLOCK,
    "timestamp_end": HeaderRole.END_CLOCK,
    "content_size": HeaderRole.CONTENT_BITS,
    "packet_size": HeaderRole.PACKET_BITS,
    "packet_seq_num": HeaderRole.SEQUENCE,
    "events_discarded": HeaderRole.DISCARDED,
}
_EVENT_ROLES = {"id": HeaderRole.EVENT_CLASS, "timestamp": HeaderRole.CLOCK}
_HEADER_DEPTH = 3  # header > variant > struct > timestamp
# As LTTng writes an event. It declares over a thousand, and token by token they would take 80 ms.
_USUAL_EVENT = re.compile(
    rf'event \{{\s*name = "(\w+)";\s*id = ({DECIMAL});\s*stream_id = ({DECIMAL});\s*'
    rf"fields := (struct) \{{{PLAIN}(?:\{{{PLAIN}\}}{PLAIN}){{0,64}}\}};\s*\}};",
    re.ASCII,
)


@dataclass
class _Block:
    """`KEYWORD { key = value; key := type; };` with its types left unparsed."""

    tokens: Tokens
    start: int
    known: ChainMap[str, FieldClass]
    values: Attributes = field(default_factory=dict)
    type_positions: dict[str, int] = field(default_factory=dict)

    def number(self, key: str, default: int) -> int:
        value = self.values.get(key, default)
        if isinstance(value, Character):
            return ord(value)
        if not isinstance(value, int):
            raise self.error(f"{key} must be a number")
        return value

    def error(self, problem: str) -> MetadataError:
        return Tokens(self.tokens.text, self.start).error(problem)

    def root(self, key: str) -> Structure:
        if key not in self.type_positions:
            return Structure()
        return TypeParser(Tokens(self.tokens.text, self.type_positions[key]), self.known).root()


def parse_tsdl(text: str) -> Schema:
    tokens = Tokens(text)
    types = TypeParser(tokens, ChainMap())
    schema = Schema()
    has_trace = False
    events = []  # one may come before its stream
    while tokens.current:
        if usual := tokens.accept_all(_USUAL_EVENT):
            values: Attributes = {"name": usual[1], "id": int(usual[2]), "stream_id": int(usual[3])}
            events.append(_Block(tokens, usual.start(), types.known, values, {"fields": usual.start(4)}))
            continue
        if types.accept_alias():
            continue
        if tokens.current not in ("trace", "env", "clock", "stream", "event", "callsite"):
            types.type()
        elif (keyword := tokens.take()) == "trace":
            _add_trace(schema, _read_block(types))
            has_trace = True
        elif keyword == "event":
            events.append(_read_block(types))
        elif keyword == "env":
            schema.environment.update(_read_block(types).values)
        elif keyword == "clock":
            _add_clock(schema, _read_block(types))
        elif keyword == "stream":
            _add_stream(schema, _read_block(types))
        else:
            _read_block(types)  # a callsite
        tokens.expect(";")
    if not has_trace:
        raise tokens.error("there is no trace block")
    if events and not schema.streams:  # a trace with one stream need not declare it
        schema.streams[0] = StreamClass(Structure(), Structure(), Structure())
    for event in events:
        _add_event(schema, event)
    return schema


def _read_block(types: TypeParser) -> _Block:
    tokens = types.tokens
    with types.block():
        block = _Block(tokens, tokens.start, types.known)
        while not tokens.accept("}"):
            if types.accept_alias():
                continue
            if tokens.current in ("struct", "variant", "enum"):
                types.type()
                tokens.expect(";")
                continue
            key = tokens.path()
            if tokens.accept(":="):
                block.type_positions[key] = tokens.start
                tokens.skip_statement()
            else:
                block.values[key] = tokens.assigned()
    return block


def _add_trace(schema: Schema, block: _Block) -> None:
    big_endian = BIG_ENDIAN.get(block.values.get("byte_order", ""))
    if big_endian is None:
        raise block.error("the trace block needs a byte_order of le or be")
    schema.big_endian = big_endian
    schema.uuid = str(block.values["uuid"]).replace("-", "").lower() if "uuid" in block.values else None
    schema.packet_header = _with_roles(block.root("packet.header"), _PACKET_ROLES, 1)


def _add_clock(schema: Schema, block: _Block) -> None:
    clock = Clock(
        str(block.values.get("name", "")),
        block.number("freq", GIGA),
        block.number("offset_s", 0),
        block.number("offset", 0),
        str(block.values.get("uuid", "")),
    )
    if clock.frequency < 1:
        raise block.error("a clock's freq must be positive")
    if schema.clock.name and schema.clock != clock:
        raise UnsupportedError("more than one clock")
    schema.clock = clock


def _add_stream(schema: Schema, block: _Block) -> None:
    schema.streams[block.number("id", 0)] = StreamClass(
        _with_roles(block.root("packet.context"), _PACKET_ROLES, 1),
        _with_roles(block.root("event.header"), _EVENT_ROLES, _HEADER_DEPTH),
        block.root("event.context"),
    )


def _add_event(schema: Schema, block: _Block) -> None:
    stream_id = block.number("stream_id", next(iter(schema.streams), 0))
    if stream_id not in schema.streams:
        raise block.error(f"an event belongs to stream {stream_id}, which is not declared")
    name = str(block.values.get("name", ""))
    event = EventClass(name, lambda: (block.root("context"), block.root("fields")))
    schema.streams[stream_id].events[block.number("id", 0)] = event


def _with_roles(root: Structure, roles: dict[str, HeaderRole], depth: int) -> Structure:
    done: dict[tuple[int, str, int], FieldClass] = {}  # an alias may be used many times

    def visit(name: str, kind: FieldClass, levels: int) -> FieldClass:
        key = (id(kind), name if name in roles else "", levels)
        if key not in done:
            done[key] = kind
            if isinstance(kind, Integer) and name in roles:
                done[key] = replace(kind, roles=frozenset([roles[name]]))
            elif isinstance(kind, Structure) and levels:
                done[key] = replace(kind, members=tuple((n, visit(n, m, levels - 1)) for n, m in kind.members))
            elif isinstance(kind, Variant) and levels:
                options = (replace(o, field_class=visit(o.name, o.field_class, levels - 1)) for o in kind.options)
                done[key] = replace(kind, options=tuple(options))
        return done[key]

    found = visit("", root, depth)
    assert isinstance(found, Structure)
    return found
