"""Compiles field classes into steps for the decoder."""

from collections.abc import Mapping
from dataclasses import dataclass

from analyses.base.errors import LimitError, MetadataError, UnsupportedError
from analyses.base.frozen import frozen
from analyses.base.limits import Limit
from analyses.sources.formats.ctf.decoding.steps import Form, Op, Register, Step
from analyses.sources.formats.ctf.metadata.fields import (
    WRAPPER,
    Array,
    FieldClass,
    Float,
    HeaderRole,
    Integer,
    Ranges,
    Reference,
    Scope,
    Structure,
    Text,
    Variant,
)

_LARGEST_SKIP = 1 << 40  # bits; past any window, and far from overflowing


@frozen
class Capture:
    """Put a field's value, plus `bias`, in a register. Text arrives as its name number, and addresses as a stack."""

    register: int
    bias: int = 0
    stack_form: int = 0


@dataclass
class _Seen:
    """An integer that later fields may refer to."""

    field_class: Integer
    register: int


_Members = dict[str, "_Seen | _Members"]


def _wrap(value: int) -> int:
    """The signed 64-bit integer with the same low bits."""
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


class Planner:
    """Plans one run of the decoder over some top-level structures.

    Fields that nobody wants are merged into the next step's `skip`, so most events take a step or two.
    With `keep_all`, every value is also listed, in the order in which `values` reads them back.
    """

    def __init__(self, big_endian: bool, roots: Mapping[Scope, Structure], keep_all: bool = False) -> None:
        self._big_endian = big_endian
        self._roots = roots
        self._keep_all = keep_all
        self._steps: list[Step] = []
        self._pending = 0  # bits passed over since the last step
        self._known_align, self._offset = 1, 0  # the position is `_offset` past a multiple of `_known_align`
        self._scopes: dict[Scope, _Members] = {}
        self._enclosing: list[_Members] = []
        self._next_register = int(Register.FIRST_FREE)
        self._referenced: set[str] = set()
        self._fields = 0
        self._is_header = False
        for root in roots.values():
            self._survey(root, 0)

    def plan(self, captures: Mapping[tuple[Scope, str], Capture], last: Step) -> list[Step]:
        """Steps that read the roots and capture some of their direct members, and then `last`."""
        for scope, root in self._roots.items():
            self._is_header = scope is Scope.HEADER
            self._enclosing = [self._scopes.setdefault(scope, {})]
            self._align(root.align)
            for name, member in root.members:
                self._field(name, member, captures.get((scope, name)))
        self._emit(last)
        for following, step in enumerate(self._steps, 1):
            if step.op in (Op.LOOP, Op.JUMP, Op.CASE):
                step.target -= following
        return self._steps

    def _survey(self, field: FieldClass, depth: int) -> None:
        """Check the limits, and note the names that lengths and variants refer to."""
        self._fields += 1
        if depth > Limit.TYPE_NESTING:
            raise LimitError(f"types nest more than {Limit.TYPE_NESTING} deep")
        if self._fields > Limit.FIELDS_PER_EVENT:
            raise LimitError(f"an event has more than {Limit.FIELDS_PER_EVENT:,} fields")
        children: list[FieldClass] = []
        if isinstance(field, Structure):
            children = [member for _, member in field.members]
        elif isinstance(field, Variant):
            children = [option.field_class for option in field.options]
            self._referenced.update(field.selector.path[-1:])
        elif isinstance(field, Array | Text):
            children = [field.element] if isinstance(field, Array) else []
            if isinstance(field.length, Reference):
                self._referenced.update(field.length.path[-1:])
            elif (field.length or 0) > Limit.SEQUENCE_LENGTH:
                raise LimitError(f"an array has more than {Limit.SEQUENCE_LENGTH:,} elements")
        for child in children:
            self._survey(child, depth + 1)

    def _emit(self, step: Step) -> Step:
        if len(self._steps) >= Limit.STEPS_PER_EVENT:
            raise LimitError(f"an event takes more than {Limit.STEPS_PER_EVENT:,} steps to decode")
        step.skip, self._pending = min(self._pending, _LARGEST_SKIP), 0
        self._steps.append(step)
        return step

    def _label(self) -> int:
        """The place of the next step, as the target of a jump."""
        assert not self._pending
        self._known_align, self._offset = 1, 0
        return len(self._steps)

    def _skip(self, bits: int) -> None:
        self._pending += bits
        self._offset += bits

    def _align(self, align: int) -> None:
        if align <= self._known_align:
            self._skip(-self._offset % align)
        else:
            self._emit(Step(Op.ALIGN, size=align))
            self._known_align, self._offset = align, 0

    def _allocate(self) -> int:
        if self._next_register == Register.COUNT:
            raise UnsupportedError("an event with hundreds of sequences or variants")
        self._next_register += 1
        return self._next_register - 1

    def _keep(self, register: int) -> None:
        if self._keep_all:
            self._emit(Step(Op.KEEP, source=register))

    def _resolve(self, reference: Reference) -> _Seen:
        path = reference.path
        found: _Seen | _Members | None
        if reference.scope is not None:
            if reference.scope not in self._roots:
                raise UnsupportedError("an event field whose length or option comes from a header")
            found = self._scopes.get(reference.scope)
        else:
            nearest_first = [*reversed(self._enclosing), *reversed(self._scopes.values())][reference.up :]
            found = next((members for members in nearest_first if path and path[0] in members), None)
        for name in path:
            found = found.get(name) if isinstance(found, dict) else None
        if not isinstance(found, _Seen):
            raise MetadataError(f"{'.'.join(path)!r} is used as a length or tag, but is no earlier integer")
        return found

    def _field(self, name: str, field: FieldClass, capture: Capture | None = None) -> None:
        self._align(field.align)
        match field:
            case Integer():
                self._integer(name, field, capture)
            case Float():
                if field.storage.bits not in (32, 64):
                    raise UnsupportedError(f"a floating-point number of {field.storage.bits} bits")
                self._integer("", field.storage, None)
            case Text():
                self._text(field, capture)
            case Array():
                self._array(name, field, capture)
            case Variant():
                self._variant(name, field)
            case Structure():
                members: _Members = {}
                self._enclosing[-1][name] = members
                self._enclosing.append(members)
                first_free = self._next_register
                for member_name, member in field.members:
                    self._field(member_name, member, capture if isinstance(member, Array) else None)
                self._enclosing.pop()
                if members.pop(WRAPPER, None):  # nothing outside refers to it
                    members.clear()
                    self._next_register = first_free

    def _inner(self, name: str, field: FieldClass) -> None:
        """An element or an option. A path may lead through it, but only from inside."""
        first_free = self._next_register
        self._field(name, field)
        self._enclosing[-1].pop(name, None)
        self._next_register = first_free

    def _byte_order(self, field: Integer) -> int:
        big_endian = self._big_endian if field.big_endian is None else field.big_endian
        return Form.HIGH_FIRST if big_endian else 0

    def _integer(self, name: str, field: Integer, capture: Capture | None) -> None:
        if field.bits > 64:
            raise UnsupportedError(f"an integer of {field.bits} bits")
        byte_order = self._byte_order(field)
        form = byte_order | Form.SIGNED if field.signed else byte_order
        step = Step(Op.INTEGER, size=field.bits, form=form, register=Register.SCRATCH)
        if self._is_header and HeaderRole.CLOCK in field.roles:
            step.op, step.form = Op.CLOCK, byte_order
        elif self._is_header and HeaderRole.EVENT_CLASS in field.roles:
            step.register = Register.CLASS
        elif capture is not None:
            step.register, step.value = capture.register, capture.bias
        elif name in self._referenced:
            step.register = self._allocate()
        elif not self._keep_all:
            self._skip(field.bits)
            return
        self._emit(step)
        self._offset += field.bits
        self._enclosing[-1][name] = _Seen(field, step.register)
        self._keep(step.register)

    def _load_length(self, length: int | Reference, register: int) -> None:
        if isinstance(length, Reference):
            self._emit(Step(Op.COPY, register=register, source=self._resolve(length).register))
        else:
            self._emit(Step(Op.CONSTANT, register=register, value=length))

    def _keep_position(self) -> None:
        if self._keep_all:
            self._emit(Step(Op.POSITION, register=Register.SCRATCH))
            self._keep(Register.SCRATCH)

    def _text(self, field: Text, capture: Capture | None) -> None:
        register = capture.register if capture else Register.SCRATCH
        self._keep_position()
        if isinstance(field.length, int) and capture is None:
            self._skip(8 * field.length)
        elif isinstance(field.length, int):
            self._emit(Step(Op.NAME, size=field.length, register=register))
        elif field.length is None:
            self._emit(Step(Op.STRING, register=register))
        else:
            self._emit(Step(Op.TEXT, register=register, source=self._resolve(field.length).register))
        if not isinstance(field.length, int):
            self._known_align, self._offset = 8, 0
        elif capture is not None:
            self._offset += 8 * field.length
        self._keep_position()

    def _array(self, name: str, field: Array, capture: Capture | None) -> None:
        element = field.element
        if isinstance(element, Integer) and element.bits % element.align == 0 and not self._keep_all:
            if element.bits > 64:
                raise UnsupportedError(f"an integer of {element.bits} bits")
            if isinstance(field.length, int):
                self._skip(field.length * element.bits)
            else:
                step = self._emit(Step(Op.REPEAT, size=element.bits, source=self._resolve(field.length).register))
                if capture and element.bits in (32, 64):
                    step.op, step.register, step.value = Op.STACK, capture.register, capture.stack_form
                    step.form = self._byte_order(element)
                self._known_align, self._offset = element.align, 0
            return
        counter = self._allocate()
        self._load_length(field.length, counter)
        self._keep(counter)
        top = self._label()
        loop = self._emit(Step(Op.LOOP, register=counter))
        self._inner(name, element)
        self._emit(Step(Op.JUMP, target=top))
        loop.target = self._label()
        self._next_register = counter

    def _variant(self, name: str, field: Variant) -> None:
        selector = self._resolve(field.selector)
        cases = [
            [
                self._emit(Step(Op.CASE, source=selector.register, value=_wrap(low), size=_wrap(high - low)))
                for low, high in option.ranges or _label_ranges(selector.field_class, option.name)
                if low <= high
            ]
            for option in field.options
        ]
        self._emit(Step(Op.NO_CASE))
        exits = []
        for number, (option, tests) in enumerate(zip(field.options, cases, strict=True)):
            for test in tests:
                test.target = self._label()
            if self._keep_all:
                self._load_length(number, Register.SCRATCH)
                self._keep(Register.SCRATCH)
            self._inner(name, option.field_class)
            exits.append(self._emit(Step(Op.JUMP)))
        for jump in exits:
            jump.target = self._label()


def _label_ranges(selector: Integer, name: str) -> Ranges:
    """TSDL selects an option by label; either of the two may carry the escaping underscore."""
    labels = selector.labels
    return labels.get(name) or labels.get(name.removeprefix("_")) or labels.get(f"_{name}") or ()
