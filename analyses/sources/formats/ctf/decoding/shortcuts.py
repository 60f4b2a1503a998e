"""Folds the steps that nearly every event takes into fewer. The decoder's speed is its steps per event."""

from collections.abc import Mapping

from analyses.sources.formats.ctf.decoding.steps import Form, Op, Register, Step


def with_constants(steps: list[Step], constants: Mapping[int, int], place_column: int = 0) -> list[Step]:
    """An event's steps, after one that fills these columns of its record, and one that notes where it starts."""
    values = [constants.get(column, 0) for column in range(Register.FIRST_FIELD, Register.CLASS)]
    rows = [Step(*values[first : first + Step.width]) for first in range(0, len(values), Step.width)]
    align, rest = _take_alignment(steps)
    place = [Step(Op.POSITION, register=place_column)] if place_column else []
    return [Step(Op.BEGIN, size=align, target=len(rows)), *rows, *place, *rest]


def with_plain_form(steps: list[Step]) -> list[Step]:
    """An event's steps, after its plain form if it has one: whole bytes, with little-endian fields at fixed places."""
    if steps[0].op == Op.BEGIN:
        align, rest = steps[0].size, steps[1 + steps[0].target :]
    else:
        align, rest = _take_alignment(steps)
    fields: dict[int, list[Step]] = {Op.INTEGER: [], Op.NAME: []}
    place, place_column = 0, rest[0].register if rest[0].op == Op.POSITION else 0
    for step in rest[bool(place_column) : -1]:
        place += step.skip
        if step.op not in fields or step.form & Form.HIGH_FIRST or place % 8:
            return steps
        fields[step.op].append(Step(step.op, place, step.size, step.form, step.register, value=step.value))
        place += step.size if step.op == Op.INTEGER else 8 * step.size
    size, integers, names = place + rest[-1].skip, fields[Op.INTEGER], fields[Op.NAME]
    if align > 8 or size % 8:
        return steps
    plain = Step(Op.PLAIN, size=size, source=len(integers), register=len(names), value=rest[-1].value)
    plain.form, plain.target = place_column, len(integers) + len(names)
    return [plain, *integers, *names, *steps]


def with_short_header(steps: list[Step]) -> list[Step]:
    """An event header's steps, after one for its common form, if that is just an id and a time at fixed places."""
    align, rest = _take_alignment(steps)
    number = rest[0]
    if (number.op, number.register) != (Op.INTEGER, Register.CLASS):
        return steps
    place, largest = 1, (1 << 63) - 1
    if (rest[1].op, rest[1].source, rest[1].value, rest[1].skip) == (Op.CASE, Register.CLASS, 0, 0):
        place, largest = 2 + rest[1].target, rest[1].size
    offset = start = number.skip + number.size
    while rest[place].op == Op.ALIGN and rest[place].size <= align:
        offset += rest[place].skip
        offset += -offset % rest[place].size
        place += 1
    if rest[place].op != Op.CLOCK:
        return steps
    clock = Step(Op.CLOCK, offset - start + rest[place].skip, rest[place].size, rest[place].form)
    place += 1
    if (rest[place].op, rest[place].skip) == (Op.JUMP, 0):
        place += 1 + rest[place].target
    if (rest[place].op, rest[place].skip) != (Op.DISPATCH, 0):
        return steps
    return [Step(Op.SHORT_HEADER, size=align, value=largest), number, clock, *rest]


def _take_alignment(steps: list[Step]) -> tuple[int, list[Step]]:
    return (steps[0].size, steps[1:]) if (steps[0].op, steps[0].skip) == (Op.ALIGN, 0) else (1, steps)
