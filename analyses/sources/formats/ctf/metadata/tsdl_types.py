"""Parses TSDL's type declarations (sections 4 and 7.3 of the CTF 1.8 specification)."""

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from analyses.base.errors import LimitError, UnsupportedError
from analyses.base.limits import Limit
from analyses.sources.formats.ctf.metadata.fields import (
    Array,
    FieldClass,
    Float,
    HeaderRole,
    Integer,
    Option,
    Ranges,
    Reference,
    Scope,
    Structure,
    Text,
    Variant,
    is_alignment,
    structure,
)
from analyses.sources.formats.ctf.metadata.tsdl_tokens import PLAIN, Tokens

Attributes = dict[str, str | int]
BIG_ENDIAN: dict[str | int, bool | None] = {"le": False, "be": True, "network": True, "native": None}
_BASES: dict[str | int, int] = {
    **dict.fromkeys((16, "hexadecimal", "hex", "x", "X", "p"), 16),
    **dict.fromkeys((8, "octal", "oct", "o"), 8),
    **dict.fromkeys((2, "binary", "b"), 2),
}
_SPELLED_INTEGER = re.compile(rf"integer \{{{PLAIN}\}}")
_SCOPES = {
    "trace.packet.header.": Scope.PACKET_HEADER,
    "stream.packet.context.": Scope.PACKET_CONTEXT,
    "stream.event.header.": Scope.HEADER,
    "stream.event.context.": Scope.COMMON_CONTEXT,
    "event.context.": Scope.SPECIFIC_CONTEXT,
    "event.fields.": Scope.PAYLOAD,
}


def _field_name(word: str) -> str:
    """TSDL escapes a field's name with one leading underscore."""
    return word.removeprefix("_")


def _reference(path: str) -> Reference:
    if path.startswith("env."):
        raise UnsupportedError("a length taken from the trace's environment")
    prefix = next((prefix for prefix in _SCOPES if path.startswith(prefix)), "")
    return Reference(tuple(map(_field_name, path.removeprefix(prefix).split("."))), _SCOPES.get(prefix))


class TypeParser:
    def __init__(self, tokens: Tokens, known: ChainMap[str, FieldClass]) -> None:
        self.tokens = tokens
        self.known = known  # aliases, and named types as "struct NAME", by lexical scope

    @contextmanager
    def block(self) -> Iterator[None]:
        """Open a brace, and with it a scope for type names."""
        if len(self.known.maps) > Limit.TYPE_NESTING:
            raise LimitError(f"{self.tokens.place()}: types nest more than {Limit.TYPE_NESTING} deep")
        self.tokens.expect("{")
        self.known = self.known.new_child()
        yield
        self.known = self.known.parents

    def accept_alias(self) -> bool:
        """Read a typealias or typedef statement, if one comes next."""
        tokens = self.tokens
        if tokens.accept("typealias"):
            target = self._dimensions(self.type())
            tokens.expect(":=")
            self.known[" ".join(self._words())] = target
            tokens.expect(";")
        elif tokens.accept("typedef"):
            self.known.update(self._declarators())
        else:
            return False
        return True

    def type(self) -> FieldClass:
        return self._built_in() or self._lookup(" ".join(self._words()))

    def _built_in(self) -> FieldClass | None:
        tokens = self.tokens
        tokens.accept("const")
        if tokens.current == "integer":
            return self._remembered_integer()
        if tokens.accept("floating_point"):
            return self._float(self._attributes())
        if tokens.accept("string"):
            if tokens.current == "{":
                self._attributes()
            return Text(None)
        if tokens.current not in ("struct", "variant", "enum"):
            return None
        keyword = tokens.take()
        name = f"{keyword} {tokens.take()}" if tokens.at_word() else ""
        parse = {"struct": self._struct, "variant": self._variant, "enum": self._enum}[keyword]
        return parse(name)

    def _remembered_integer(self) -> FieldClass:
        """LTTng spells a few integers out hundreds of times. Each spelling is kept like an alias of the whole file."""
        tokens, known = self.tokens, self.known.maps[-1]
        spelling = _SPELLED_INTEGER.match(tokens.text, tokens.start)
        if spelling and spelling[0] in known:
            tokens.accept_all(_SPELLED_INTEGER)
            return known[spelling[0]]
        tokens.take()
        integer = self._integer(self._attributes())
        if spelling:
            known[spelling[0]] = integer
        return integer

    def _words(self) -> list[str]:
        words = [self.tokens.word()]
        while self.tokens.at_word() or self.tokens.current == "*":
            words.append(self.tokens.take())
        return words

    def _lookup(self, name: str) -> FieldClass:
        if name not in self.known:
            raise self.tokens.error(f"unknown type {name[:40]!r}")
        return self.known[name]

    def _define(self, name: str, field_class: FieldClass) -> FieldClass:
        if name:
            self.known[name] = field_class
        return field_class

    def _attributes(self) -> Attributes:
        tokens, found = self.tokens, {}
        tokens.expect("{")
        while not tokens.accept("}"):
            key = tokens.word()
            found[key] = tokens.assigned()
        return found

    def _alignment(self, value: str | int) -> int:
        if not is_alignment(value):
            raise self.tokens.error(f"alignment {value!r} is not a power of two")
        return int(value)

    def _integer(self, attributes: Attributes) -> Integer:
        bits, order = attributes.get("size"), attributes.get("byte_order", "native")
        if not isinstance(bits, int) or bits < 1:
            raise self.tokens.error("an integer needs a size of at least 1")
        if order not in BIG_ENDIAN:
            raise self.tokens.error(f"unknown byte order {order!r}")
        return Integer(
            bits,
            self._alignment(attributes.get("align", 1 if bits % 8 else 8)),
            signed=attributes.get("signed") in (1, "true", "TRUE"),
            big_endian=BIG_ENDIAN[order],
            base=_BASES.get(attributes.get("base", 10), 10),
            is_character=attributes.get("encoding", "none") != "none",
            roles=frozenset([HeaderRole.CLOCK] if "map" in attributes else []),
        )

    def _float(self, attributes: Attributes) -> Float:
        exponent, mantissa = attributes.get("exp_dig"), attributes.get("mant_dig")
        if not isinstance(exponent, int) or not isinstance(mantissa, int):
            raise self.tokens.error("a floating-point type needs exp_dig and mant_dig")
        return Float(self._integer({**attributes, "size": exponent + mantissa}))

    def _struct(self, name: str) -> FieldClass:
        if self.tokens.current != "{":
            return self._lookup(name)
        members, align = self._members(), 1
        if self.tokens.accept("align"):
            self.tokens.expect("(")
            align = self._alignment(self.tokens.integer())
            self.tokens.expect(")")
        return self._define(name, structure([(_field_name(key), kind) for key, kind in members], align))

    def _variant(self, name: str) -> FieldClass:
        selector = Reference(())
        if self.tokens.accept("<"):
            selector = _reference(self.tokens.path())
            self.tokens.expect(">")
        if self.tokens.current == "{":
            return self._define(name, Variant(selector, tuple(Option(*item) for item in self._members())))
        declared = self._lookup(name)
        return replace(declared, selector=selector) if isinstance(declared, Variant) and selector.path else declared

    def _enum(self, name: str) -> FieldClass:
        tokens = self.tokens
        if tokens.current not in (":", "{"):
            return self._lookup(name)
        has_storage = tokens.accept(":")
        storage = None if tokens.current == "enum" else self.type() if has_storage else self._lookup("int")
        if not isinstance(storage, Integer):
            raise tokens.error("an enum must be stored in an integer")
        labels: dict[str, list[tuple[int, int]]] = {}
        high = -1
        tokens.expect("{")
        while not tokens.accept("}"):
            label = str(tokens.value())
            low = tokens.integer() if tokens.accept("=") else high + 1
            high = tokens.integer() if tokens.accept("...") else low
            labels.setdefault(label, []).append((low, high))
            if tokens.current != "}":
                tokens.expect(",")
        frozen: dict[str, Ranges] = {label: tuple(ranges) for label, ranges in labels.items()}
        return self._define(name, replace(storage, labels=frozen))

    def _members(self) -> list[tuple[str, FieldClass]]:
        members = []
        with self.block():
            while not self.tokens.accept("}"):
                if not self.accept_alias():
                    members += self._declarators()
        return members

    def _declarators(self) -> list[tuple[str, FieldClass]]:
        """`TYPE a, b[4];` as names and types."""
        tokens = self.tokens
        base = self._built_in()
        if base is None:
            *alias, name = self._words()
            base = self._lookup(" ".join(alias) or name)
        elif tokens.accept(";"):  # it only declares a named type
            return []
        else:
            name = tokens.word()
        declared = [(name, self._dimensions(base))]
        while tokens.accept(","):
            declared.append((tokens.word(), self._dimensions(base)))
        tokens.expect(";")
        return declared

    def _dimensions(self, element: FieldClass) -> FieldClass:
        tokens = self.tokens
        lengths: list[int | Reference] = []
        while tokens.accept("["):
            if tokens.current == "-":
                raise tokens.error("an array cannot have a negative length")
            lengths.append(_reference(tokens.path()) if tokens.at_word() else tokens.integer())
            tokens.expect("]")
        for length in reversed(lengths):
            if isinstance(element, Integer) and element.is_character and element.bits == element.align == 8:
                element = Text(length)
            else:
                element = Array(element, length, element.align)
        return element

    def root(self) -> Structure:
        """The type of a whole header, context or payload, and the semicolon after it."""
        found = self.type()
        if not isinstance(found, Structure):
            raise self.tokens.error("headers, contexts and payloads must be structs")
        self.tokens.expect(";")
        return found
