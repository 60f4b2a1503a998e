"""How to get a caller's registers from a function's own. Source: "Call Frame Information" in DWARF 5, section 6.4.

pyelftools parses the instructions. Its own table of rules refuses DW_CFA_GNU_args_size, which C++ has, and scales
DW_CFA_def_cfa_sf by the wrong factor.
"""

import operator
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser

from analyses.symbols.unwinding.eh_frame import Function

WORD = (1 << 64) - 1
Expression = tuple[tuple[str, tuple[int, ...]], ...]  # operations without their DW_OP_, and their operands
Registers = dict[int, int]  # by DWARF's numbers; those that are known


class How(Enum):
    UNDEFINED = auto()
    AT_OFFSET = auto()  # from the canonical frame address
    IS_OFFSET = auto()
    IN_REGISTER = auto()
    AT_EXPRESSION = auto()
    IS_EXPRESSION = auto()


class Rule(NamedTuple):
    how: How
    number: int = 0
    expression: Expression = ()


class Rules(NamedTuple):
    """At one address. The canonical frame address is the caller's stack pointer: `base` plus `offset`, or computed."""

    base: int
    offset: int
    saved: dict[int, Rule]  # a register that has none is unchanged
    return_column: int
    expression: Expression = ()
    is_signal: bool = False  # its caller was interrupted, and made no call


_BY_OFFSET = {"offset": How.AT_OFFSET, "offset_extended": How.AT_OFFSET, "val_offset": How.IS_OFFSET}
_BY_EXPRESSION = {"expression": How.AT_EXPRESSION, "val_expression": How.IS_EXPRESSION}
_REGISTERS = 33  # those with higher numbers hold no addresses
_WITHOUT_EFFECT = ("nop", "GNU_args_size", "AARCH64_negate_ra_state", "GNU_window_save")


def rules_at(function: Function, address: int) -> Rules | None:
    """None if its entry makes no sense."""
    try:
        common = function.parsed.cie
        empty = Rules(-1, 0, {}, common["return_address_register"], is_signal=b"S" in common["augmentation"])
        return _run(function.parsed, _run(common, empty, 0), address - function.begin)
    except Exception:  # pyelftools raises a dozen kinds on a damaged expression
        return None


def _run(entry: Any, initial: Rules, distance: int) -> Rules:
    """Follows the instructions as far as `distance` bytes into the function."""
    common, rules, remembered = entry.cie or entry, initial, []
    for instruction in entry.instructions:
        name, operands = instruction.opcode.name, instruction.args
        if name.startswith("advance_loc"):
            if (distance := distance - operands[0] * common["code_alignment_factor"]) < 0:
                break
        elif name == "remember_state":
            remembered.append(rules)
        elif name == "restore_state":
            rules = remembered.pop()
        elif name.startswith("def_cfa"):
            rules = _with_frame_address(rules, name, operands, common)
        elif name not in _WITHOUT_EFFECT and operands[0] < _REGISTERS:
            saved = {register: rule for register, rule in rules.saved.items() if register != operands[0]}
            if rule := _rule(name.removesuffix("_sf"), operands, common, initial):
                saved[operands[0]] = rule
            rules = rules._replace(saved=saved)
    return rules


def _with_frame_address(rules: Rules, name: str, operands: list[Any], common: Any) -> Rules:
    if name == "def_cfa_expression":
        return rules._replace(expression=_parsed(bytes(operands[0]), common.structs))
    factor = common["data_alignment_factor"] if name.endswith("_sf") else 1
    if name.startswith("def_cfa_offset"):
        return rules._replace(offset=operands[0] * factor)
    offset = rules.offset if name == "def_cfa_register" else operands[1] * factor
    return rules._replace(base=operands[0], offset=offset, expression=())


def _rule(name: str, operands: list[Any], common: Any, initial: Rules) -> Rule | None:
    if name in _BY_OFFSET:
        return Rule(_BY_OFFSET[name], operands[1] * common["data_alignment_factor"])
    if name in _BY_EXPRESSION:
        return Rule(_BY_EXPRESSION[name], 0, _parsed(bytes(operands[1]), common.structs))
    if name == "register":
        return Rule(How.IN_REGISTER, operands[1])
    if name in ("restore", "restore_extended"):
        return initial.saved.get(operands[0])
    return {"undefined": Rule(How.UNDEFINED), "same_value": None}[name]


_parser = cache(DWARFExprParser)


def _parsed(expression: bytes, structs: Any) -> Expression:
    parts = _parser(structs).parse_expr(expression)
    return tuple((part.op_name.removeprefix("DW_OP_"), tuple(map(int, part.args))) for part in parts)


def _signed(value: int) -> int:
    return value - (value >> 63 << 64)


def _comparison(holds: Callable[[int, int], bool]) -> Callable[[int, int], int]:
    return lambda left, right: holds(_signed(left), _signed(right))


_BINARY: dict[str, Callable[[int, int], int]] = {
    "plus": operator.add,
    "minus": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda value, bits: value << min(bits, 64),
    "shr": operator.rshift,
    **{name: _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}


def evaluate(expression: Expression, stack: list[int], registers: Registers, read: Callable[[int], int]) -> int:
    """Raises LookupError for what is not known. These are the operations that compilers, libc and OpenSSL use here."""
    for name, operands in expression:
        if name.startswith("lit"):
            stack.append(int(name[3:]))
        elif name.startswith("const") and name not in ("constx", "const_type"):
            stack.append(operands[0] & WORD)
        elif name.startswith("breg"):
            stack.append(registers[operands[0] if name == "bregx" else int(name[4:])] + operands[-1] & WORD)
        elif name == "plus_uconst":
            stack.append(stack.pop() + operands[0] & WORD)
        elif name == "deref":
            stack.append(read(stack.pop()))
        elif name == "dup":
            stack.append(stack[-1])
        elif name == "drop":
            stack.pop()
        else:
            stack.append(_BINARY[name](stack.pop(-2), stack.pop()) & WORD)
    return stack[-1]
