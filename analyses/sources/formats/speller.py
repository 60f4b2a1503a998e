"""Writes events as the event list does, but in lower case, and looks for words in them. Compiled.

It only rules events out. Any that it keeps, or is in doubt about, Python writes and searches again.
"""

from collections.abc import Callable

import cython
import numpy as np
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows, bytes_at, count_leading_zeros
from cython.cimports.analyses.native.slack import Slack
from cython.cimports.analyses.sources.formats.shapes import CallLimit, ClassRow, Line, Noted, ShapeRow, Way
from cython.cimports.libc.string import memcpy, strstr

from analyses.base.names import decode
from analyses.native.arrays import Bytes, Ints, as_rows, as_words
from analyses.sources.formats import shapes
from analyses.sources.formats.shapes import Search, Shape, Spelling, literal
from analyses.sources.formats.values import Value, format_value

_MOST_TEXT_BYTES = 4 << 20


class Speller:
    """Serves one thread. A format's subclass reads an event's values."""

    def __init__(self, search: Search, plan: Callable[[int], Spelling], step_width: int = 1) -> None:
        self.search, self.plan = search, plan
        self.names: list[str] = []  # by class
        self.noted = Rows(1, CallLimit.ARGUMENTS)
        self.values, self.steps = Rows(1), Rows(step_width)
        self.shapes, self.classes = Rows(shapes.ShapeRow.width), Rows(shapes.ClassRow.width)
        self.shows: list[Callable[[int], Value] | None] = []  # by shape
        self.texts, self.words = Rows(1), Rows(1)
        self.answers = Rows(3)  # a shape, and the place and size of its text
        self.class_places, self.answer_places, self.call_places = IntMap(), IntMap(), IntMap()  # they count from 1
        self.buffer = np.zeros(Line.BYTES + Line.SHORT_BYTES, np.uint8)
        self.line = bytes_at(self.buffer)
        for text in search.words:
            place, _ = self.keep(text)
            self.words.add()[0] = place

    @property
    def is_full(self) -> bool:
        return 8 * self.texts.count > _MOST_TEXT_BYTES

    def sift(self, events: Ints, class_column: int, window: Bytes, abis: Ints | None) -> Ints:
        """The rows of `events` that may hold all the words. With no `abis`, all programs are native."""
        table, kept, own_abis = Rows(events.shape[1], 1), Rows(1), Rows(1)
        table.load(events)
        if abis is not None:
            _extend(own_abis, abis.reshape(-1, 1))
        self.window, self.data, self.size = window, bytes_at(window), len(window) - Slack.BYTES
        column = cython.cast(cython.longlong, class_column)
        with cython.nogil:
            for row in range(table.count):
                self.abi = own_abis.data[row] if row < own_abis.count else 0
                if self.may_match(table.at(row)[column], table.at(row)):
                    kept.add()[0] = row
        return kept.view()[:, 0]

    def may_match(self, class_id: int, event: cython.p_longlong) -> int:
        place = self.class_places.get(class_id)
        if not place:
            place = self.learn(class_id)
        plan = cython.cast(cython.pointer[ClassRow], self.classes.at(place - 1))
        self.values.count = self.noted.count = self.taken = self.length = 0
        self.class_place, self.number = place, -1
        self.is_in_doubt = not self.read(event, plan) or self.values.overflowed
        if self.is_in_doubt:
            return True
        self.write(plan.context)  # the parts are read in the opposite order to that in which they are shown
        context_end = self.length
        self.write(plan.payload)
        start = self.length
        self.write(plan.name)
        name_end = self.length
        if 0 <= self.number < CallLimit.NUMBER and not self.is_in_doubt:
            self.write_call()
        if self.length > name_end:
            self.put_character(ord(" "))
        self.put_long(self.line + context_end, start - context_end)
        if context_end:
            if self.length > name_end:
                self.put_character(ord(" "))
            self.put_character(ord("["))
            self.put_long(self.line, context_end)
            self.put_character(ord("]"))
        if self.is_in_doubt:
            return True
        self.line[self.length] = 0
        line, texts = cython.cast(cython.p_char, self.line + start), cython.cast(cython.p_char, self.texts.data)
        found = 0
        while found < self.words.count and strstr(line, texts + self.words.data[found]):
            found += 1
        return found == self.words.count

    def read(self, event: cython.p_longlong, plan: ClassRow) -> bool:
        """Fills `values`. False if only Python can."""
        return False

    def learn(self, class_id: int) -> int:
        name, context, payload, steps = self.plan(class_id)
        self.names.append(name)
        first, first_step = self.add_shapes((literal(f"{name} "), context, payload)), self.steps.count
        if steps:
            _extend(self.steps, as_rows(steps, type(steps[0])))
        _extend(self.classes, np.array([[first, first + 1, first + 2, first_step, self.steps.count]]))
        self.class_places.put(class_id, self.classes.count)
        return self.classes.count

    def write_call(self) -> int:
        """From the number and the arguments that were noted as the payload was written."""
        key = ((self.class_place * CallLimit.NUMBER + self.number) * 8 + self.abi) * 8 + self.noted.count
        place = self.call_places.get(key)
        if not place:
            place = self.learn_call() + 1
            self.call_places.put(key, place)
        self.values.count = self.taken = 0
        for index in range(self.noted.count):
            self.values.add()[0] = self.noted.data[index]
        return self.write(place - 1)

    def learn_call(self) -> int:
        form = self.search.styles.call_form(self.names[self.class_place - 1], self.number, self.abi, self.noted.count)
        return self.add_shapes((form.shape if form else literal(""),))

    def add_shapes(self, row: tuple[Shape, ...]) -> int:
        """Side by side. Gives the place of the first."""
        first = self.shapes.count
        if not row:
            return first
        _extend(self.shapes, np.zeros((len(row), self.shapes.width), np.int64))
        self.shows += (one.show for one in row)
        for place, one in enumerate(row, first):
            first_part, (before, size) = self.add_shapes(one.parts), self.keep(one.before)
            made = cython.cast(cython.pointer[ShapeRow], self.shapes.at(place))
            made.way, made.first_part, made.parts, made.bits = one.way, first_part, len(one.parts), one.bits
            made.noted, made.before, made.before_size = one.noted, before, size
        return first

    def keep(self, text: str) -> tuple[int, int]:
        """Its place among the texts, and its size. A NUL follows it."""
        place, content = 8 * self.texts.count, text.lower().encode(errors="surrogatepass")
        _extend(self.texts, as_words(content + b"\0"))
        self.texts.reserve(Line.SHORT_BYTES // 8)
        return place, len(content)

    def take(self) -> int:
        self.taken += 1
        return self.values.data[self.taken - 1] if self.taken <= self.values.count else 0

    def write(self, place: int) -> int:
        shape = cython.cast(cython.pointer[ShapeRow], self.shapes.at(place))
        self.put(cython.cast(cython.p_uchar, self.texts.data) + shape.before, shape.before_size)
        if Way.SIGNED <= shape.way <= Way.HEX_IF_HIGH:
            value = self.take()
            self.put_number(shape.way, value, shape.bits)
            if shape.noted == Noted.NUMBER:
                self.number = value
            elif shape.noted == Noted.ARGUMENT and self.noted.count < CallLimit.ARGUMENTS:
                self.noted.add()[0] = value
        elif shape.way == Way.TEXT:
            first = self.take() >> 3
            self.put_text(first, self.take() >> 3)
        elif shape.way == Way.ASKED:
            self.put_answer(place, self.take())
        elif shape.way == Way.ASKED_IF_NEGATIVE:
            value = self.take()
            if value < 0:
                self.put_answer(place, value)
            else:
                self.put_number(Way.SIGNED, value, 64)
        else:
            self.write_parts(shape)
        return 0

    def write_parts(self, shape: ShapeRow) -> int:
        if shape.way == Way.PARTS:
            for part in range(shape.parts):
                self.write(shape.first_part + part)
        elif shape.way == Way.LIST:
            for index in range(self.take()):
                if index:
                    self.write(shape.first_part + 1)
                self.write(shape.first_part)
                if self.is_in_doubt:
                    break
        elif shape.way == Way.CHOICE:
            part = self.take()
            if 0 <= part < shape.parts:
                self.write(shape.first_part + part)
        elif shape.way == Way.GIVEN:
            part = self.take()
            if 0 <= part < self.shapes.count:
                self.write(part)
        elif shape.way == Way.SKIP:
            self.take()
        else:
            self.is_in_doubt = True
        return 0

    def put(self, text: cython.p_uchar, size: int) -> None:
        """From a place that may be read past its end: a copy of a fixed size takes no call."""
        if size <= Line.SHORT_BYTES and self.length + size <= Line.BYTES:
            memcpy(self.line + self.length, text, Line.SHORT_BYTES)
            self.length += size
        else:
            self.put_long(text, size)

    def put_long(self, text: cython.p_uchar, size: int) -> None:
        if self.length + size <= Line.BYTES:
            memcpy(self.line + self.length, text, size)
            self.length += size
        else:
            self.is_in_doubt = True

    def put_character(self, character: int) -> None:
        if self.length < Line.BYTES:
            self.line[self.length] = character
            self.length += 1
        else:
            self.is_in_doubt = True

    def put_number(self, way: int, value: int, bits: int) -> None:
        if self.length + Line.SHORT_BYTES > Line.BYTES:
            self.is_in_doubt = True
            return
        if way == Way.SIGNED:
            value = cython.cast(cython.longlong, cython.cast(cython.ulonglong, value) << (64 - bits)) >> (64 - bits)
        is_negative = value < 0 and way in (Way.SIGNED, Way.SIGNED_HEX)
        left = cython.cast(cython.ulonglong, -value if is_negative else value)
        at = self.line + self.length
        at[0] = ord("-")
        at += is_negative
        left = left << (64 - bits) >> (64 - bits)
        if way in (Way.HEX, Way.SIGNED_HEX) or (way == Way.HEX_IF_HIGH and value < 0):
            at[0], at[1] = ord("0"), ord("x")
            at += 2
            digits = (67 - count_leading_zeros(left | 1)) // 4
            for index in range(digits - 1, -1, -1):
                at[index], left = (left & 15) + (ord("0") if left & 15 < 10 else ord("a") - 10), left >> 4
        else:
            digits, power = 1, 10
            while left >= power and digits < 20:
                digits, power = digits + 1, 10 * power
            for index in range(digits - 1, -1, -1):
                at[index], left = ord("0") + left % 10, left // 10
        self.length = at + digits - self.line

    def put_text(self, first: int, end: int) -> int:
        """As `format_value` would write what `decode` makes of it."""
        data, last, is_quoted = self.data, first, False
        if not 0 <= first <= end <= self.size or self.length + 2 * (end - first) + 2 > Line.BYTES:
            self.is_in_doubt = True
            return 0
        while last < end and data[last]:
            if not ord(" ") <= data[last] <= ord("~"):
                return self.put_odd_text(first, end)
            is_quoted |= data[last] == ord(" ") or data[last] == ord('"')
            last += 1
        is_quoted |= last == first
        at = self.line + self.length
        at[0] = ord('"')
        at += is_quoted
        for index in range(first, last):
            character = data[index]
            at[0] = ord("\\")
            at += character == ord('"')
            at[0] = character + 32 if ord("A") <= character <= ord("Z") else character
            at += 1
        at[0] = ord('"')
        self.length = at + is_quoted - self.line
        return 0

    def put_odd_text(self, first: int, end: int) -> int:
        content = format_value(decode(self.data[first:end])).lower().encode()
        self.put_long(cython.cast(cython.p_uchar, content), len(content))
        return 0

    def put_answer(self, place: int, value: int) -> int:
        key = value + (place << 40)
        number = self.answer_places.get(key)
        if not number or self.answers.at(number - 1)[0] != place:
            number = self.ask(place, value)
            self.answer_places.put(key, number)
        answer = self.answers.at(number - 1)
        self.put(cython.cast(cython.p_uchar, self.texts.data) + answer[1], answer[2])
        return 0

    def ask(self, place: int, value: int) -> int:
        show = self.shows[place] or int
        _extend(self.answers, np.array([[place, *self.keep(format_value(show(value)))]]))
        return self.answers.count


def _extend(rows: Rows, more: Ints) -> None:
    rows.reserve(len(more))
    rows.array[rows.count : rows.count + len(more)] = more
    rows.count += len(more)
