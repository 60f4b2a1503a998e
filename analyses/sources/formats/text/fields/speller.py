"""Gives the speller the values of an event in text, split as `forms.read_fields` splits them. Compiled."""

from collections.abc import Callable

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.sources.formats.interner import Interner
from cython.cimports.analyses.sources.formats.shapes import ClassRow
from cython.cimports.analyses.sources.formats.text.fields.atoms import Atom, Longest, Reading, Written
from cython.cimports.analyses.sources.formats.tracepoints.speller import TracepointSpeller
from cython.cimports.libc.string import memcmp

from analyses.base.names import Names
from analyses.sources.formats.shapes import Search, Shape, Spelling
from analyses.sources.formats.text.fields import atoms


def is_digit(character: int) -> bool:
    return ord("0") <= character <= ord("9")


def is_hex(character: int) -> bool:
    return is_digit(character) or ord("a") <= character <= ord("f")


def is_in_word(character: int) -> bool:
    return ord("a") <= character | 32 <= ord("z") or is_digit(character) or character == ord("_")


def takes(atom: Atom, character: int) -> bool:
    return (atom.low if character < 64 else atom.high) >> (character & 63) & 1 != 0


class TextSpeller(TracepointSpeller):
    """The values are a count of fields, and for each the place of its shape, how it is Written, and its value."""

    def __init__(self, search: Search, plan: Callable[[int], Spelling], keys: Names, value: Shape) -> None:
        TracepointSpeller.__init__(self, search, plan, atoms.Atom.width)
        self.key_names, self.value_shape, self.text_key = keys, value, keys.number("text")
        self.field_places = IntMap()  # they count from 1
        self.keys, self.seen = Interner(keys), Rows(1)

    def read_payload(self, at: int, size: int, plan: ClassRow) -> bool:
        self.end, self.count_place = at + size, self.values.count
        self.start_again()
        for index in range(at, self.end):
            self.is_odd |= not ord(" ") <= self.data[index] <= ord("~")
        if self.is_odd:
            return False
        is_split = size <= Longest.PAIRS and (self.read_pairs(at) or self.read_arguments(at))
        if not is_split and not (size <= Longest.FORM and self.read_form(at, plan)) and size:
            self.add_field(self.text_key, at, self.end, Reading.TEXT)
        return not self.is_odd

    def start_again(self) -> None:
        self.values.count, self.seen.count, self.is_odd = self.count_place, 0, False
        self.add(0)

    def has(self, at: int, text: bytes, size: int) -> bool:
        return at + size <= self.end and not memcmp(self.data + at, text, size)

    def word_end(self, at: int) -> int:
        while at < self.end and is_in_word(self.data[at]):
            at += 1
        return at

    def key_end(self, at: int) -> int:
        """Where the `=` is, if a key begins here; or 0."""
        end = self.word_end(at)
        return end if at < end < self.end and self.data[end] == ord("=") and not is_digit(self.data[at]) else 0

    def key_after(self, at: int) -> int:
        """Where a key begins, if what separates two fields begins here; or 0."""
        if self.data[at] != ord(" "):
            return 0
        at += 5 if self.has(at, b" ==> ", 5) else 1
        return at if self.key_end(at) else 0

    def read_pairs(self, at: int) -> bool:
        if not self.key_end(at):
            at = self.key_after(at) if at < self.end else 0
            if not at:
                return False
        while True:
            end = first = self.key_end(at) + 1
            while end < self.end and not self.key_after(end):
                end += 1
            self.add_field(self.key(at, first - 1), first, end, Reading.ANY)
            if end == self.end:
                return True
            at = self.key_after(end)

    def read_arguments(self, at: int) -> bool:
        while at < self.end:
            colon = self.word_end(at)
            end = digits = colon + (4 if self.has(colon, b": 0x", 4) else 2)
            while end < self.end and is_hex(self.data[end]):
                end += 1
            is_last = end == self.end or (end + 1 == self.end and self.data[end] == ord(")"))
            if (
                colon == at
                or not self.has(colon, b": ", 2)
                or end == digits
                or not (is_last or self.has(end, b", ", 2))
            ):
                self.start_again()
                return False
            self.add_field(self.key(at, colon), colon + 2, end, Reading.HEX)
            at = end + 2
        return self.seen.count > 0

    def read_form(self, at: int, plan: ClassRow) -> bool:
        atom = cython.cast(cython.pointer[Atom], self.steps.at(plan.first_step))
        after = atom + (plan.end_step - plan.first_step)
        while atom != after and not self.match(atom, at):
            while not atom.is_last:
                atom += 1
            atom += 1
        if atom == after:
            return False
        while not atom.is_last:
            if atom.key:
                self.add_field(atom.key, atom.start, atom[atom.field_atoms].start, atom.reading)
            atom += 1
        first, end = atom.start, self.end
        while first < end and self.data[first] == ord(" "):
            first += 1
        while first < end and self.data[end - 1] == ord(" "):
            end -= 1
        if first < end:
            self.add_field(self.text_key, first, end, Reading.TEXT)
        return True

    def match(self, atom: Atom, at: int) -> bool:
        """The rest of a form, going back as a regular expression does."""
        while atom.least == 1 and atom.most == 1:
            if at == self.end or not takes(atom, self.data[at]):
                return False
            atom.start = at
            atom, at = atom + 1, at + 1
        atom.start = at
        if atom.is_last:
            return self.end - at <= atom.most
        end = self.end if atom.is_lazy else at
        while end < self.end and end - at < atom.most and takes(atom, self.data[end]):
            end += 1
        tried = 0
        while at + atom.least + tried <= end:
            if self.match(atom + 1, at + atom.least + tried if atom.is_lazy else end - tried):
                return True
            tried += 1
        return False

    def key(self, first: int, end: int) -> int:
        self.is_odd |= end - first > Limit.NAME_BYTES
        return self.keys.number(self.data + first, end - first)

    def add_field(self, key: int, first: int, end: int, kind: int) -> None:
        for index in range(self.seen.count):
            self.is_odd |= self.seen.data[index] == key
        self.seen.add()[0] = key
        self.values.data[self.count_place] = self.seen.count
        place = self.field_places.get(key << 32 | self.class_place)
        self.add((place if place else self.learn_field(key)) - 1)
        if kind != Reading.TEXT and (
            (self.has(first, b"0x", 2) and self.add_hex(first + 2, end))
            or (kind == Reading.HEX and self.add_hex(first, end))
            or self.add_decimal(first, end)
        ):
            return
        self.add_text(Written.TEXT, first, end)

    def learn_field(self, key: int) -> int:
        named = [(self.key_names.texts[key], self.value_shape)]
        place = self.add_shapes((self.search.fields(self.names[self.class_place - 1], named),)) + 1
        self.field_places.put(key << 32 | self.class_place, place)
        return place

    def add_text(self, kind: int, first: int, end: int) -> None:
        self.add(kind)
        self.add(8 * first)
        self.add(8 * end)

    def add_hex(self, first: int, end: int) -> bool:
        if not 1 <= end - first <= 16:
            return False
        value = 0
        for index in range(first, end):
            character = self.data[index]
            if not is_hex(character):
                return False
            value = value << 4 | (character - ord("0") if is_digit(character) else character - ord("a") + 10)
        self.add(Written.HEX)
        self.add(value)
        return True

    def add_decimal(self, first: int, end: int) -> bool:
        is_negative = first < end and self.data[first] == ord("-")
        first += is_negative
        if first == end or (end - first > 3 and self.data[first] == ord("0")):
            return False
        value = 0
        for index in range(first, end):
            if not is_digit(self.data[index]):
                return False
            value = 10 * value + self.data[index] - ord("0")
        if end - first > 18:
            self.add_text(Written.LONG_DECIMAL, first - is_negative, end)
        else:
            self.add(Written.DECIMAL)
            self.add(-value if is_negative else value)
        return True
