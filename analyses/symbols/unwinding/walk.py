"""Walks a copy of a thread's stack, from the registers that were sampled with it.

Sources: the psABIs of x86-64 and AArch64; in Linux, each one's asm/perf_regs.h and arch/arm64/kernel/signal.c.
"""

import struct
from functools import cache, lru_cache
from typing import NamedTuple

from analyses.base.limits import Limit
from analyses.model.code import VDSO, CodeFile
from analyses.model.stacks import StackCopy
from analyses.symbols.frame import UNKNOWN, Stack, StackFrame
from analyses.symbols.unwinding.frame_rules import WORD, How, Registers, Rule, Rules, evaluate, rules_at
from analyses.symbols.user_code import UserCode

_REMEMBERED = 1 << 16
_CUT = "some stacks are deeper than their copies; copy more, as with `--call-graph dwarf,32768` or `--copy-stacks 32`"
_NO_UNWINDER = (
    "copied stacks are unwound only for 64-bit programs on x86-64 and arm64; open the output of `perf script`"
)


class _Machine(NamedTuple):
    numbers: tuple[int, ...]  # DWARF's, for each register in perf's order; -1 if it is of no use
    pc: int
    sp: int
    fp: int
    address_bits: int  # the others may sign a return address
    at_entry: Rules  # of a function
    by_frame_pointer: Rules
    in_sigreturn: Rules | None = None  # where the kernel's own way back from a signal has no entry


def _at(offset: int) -> Rule:
    return Rule(How.AT_OFFSET, offset)


_X86_64 = _Machine(
    numbers=(0, 3, 2, 1, 4, 5, 6, 7, 16, *[-1] * 7, *range(8, 16)),
    pc=16,
    sp=7,
    fp=6,
    address_bits=WORD,
    at_entry=Rules(7, 8, {16: _at(-8)}, 16),
    by_frame_pointer=Rules(6, 16, {6: _at(-16), 16: _at(-8)}, 16),
)
# In `struct rt_sigframe`: behind the siginfo, the start of the ucontext and the fault's address.
_SIGNAL_REGISTERS_AT = 312
_ARM64 = _Machine(
    numbers=tuple(range(33)),
    pc=32,
    sp=31,
    fp=29,
    address_bits=(1 << 48) - 1,
    at_entry=Rules(31, 0, {}, 30),
    by_frame_pointer=Rules(29, 16, {29: _at(-16), 30: _at(-8)}, 30),
    in_sigreturn=Rules(31, _SIGNAL_REGISTERS_AT, {n: _at(8 * n) for n in range(33)}, 32, is_signal=True),
)
_MACHINES = {"x86_64": _X86_64, "aarch64": _ARM64, "arm64": _ARM64}


class Unwound(NamedTuple):
    frames: list[tuple[int, bool]]  # innermost first: an address, and whether it follows a call
    lack: str = ""  # why it does not reach the thread's start, if the user can change that


class _BeyondCopyError(LookupError):
    pass


class _Memory:
    def __init__(self, copy: StackCopy, start: int) -> None:
        self._content, self.start = copy.memory, start
        self._unpack = struct.Struct(">Q" if copy.is_big_endian else "<Q").unpack_from
        self._is_cut = copy.is_cut

    def read(self, address: int) -> int:
        if 0 <= (at := address - self.start) <= len(self._content) - 8:
            word: int = self._unpack(self._content, at)[0]
            return word
        raise _BeyondCopyError if self._is_cut and at > 0 else LookupError


class Unwinder:
    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._rules, self._rules_in = lru_cache(_REMEMBERED)(self._find_rules), cache(self._read_rules)

    def stack(self, process: int, age: int, copy: StackCopy) -> Stack:
        frames, lack = self.unwind(process, age, copy)
        named = tuple(self._code.frame(process, age, *frame) for frame in frames)
        return (*named, StackFrame(UNKNOWN, False, "", lack)) if lack else named

    def unwind(self, process: int, age: int, copy: StackCopy) -> Unwound:
        if (machine := _MACHINES.get(copy.machine)) is None or not copy.is_64_bit:
            return Unwound([], lack=_NO_UNWINDER)
        registers = {number: copy.registers[n] for n, number in enumerate(machine.numbers) if n in copy.registers}
        if machine.pc not in registers or machine.sp not in registers:
            return Unwound([])
        memory, frames = _Memory(copy, registers[machine.sp]), list[tuple[int, bool]]()
        is_return, rules = False, None
        while len(frames) < Limit.STACK_DEPTH:
            pc, inner = registers[machine.pc], rules
            is_code, rules = self._rules(copy.machine, process, age, pc, is_return)
            if is_code or not frames:
                frames.append((pc, is_return and not (rules and rules.is_signal)))
            if rules is None or rules.saved.get(rules.return_column) == Rule(How.UNDEFINED):  # as at a thread's start
                break
            if inner is _ARM64.by_frame_pointer:
                _find_stack_pointer(machine, rules, registers)
            try:
                caller = _caller(machine, rules, registers, memory)
            except LookupError as error:
                is_cut = isinstance(error, _BeyondCopyError) and rules is not machine.by_frame_pointer
                return Unwound(frames, _CUT if is_cut else "")
            has_room = caller[machine.sp] >= registers[machine.sp] + is_return  # as each call takes
            if not caller[machine.pc] or not (has_room or rules.is_signal):
                break
            registers, is_return = caller, not rules.is_signal
        return Unwound(frames)

    def _find_rules(self, name: str, process: int, age: int, pc: int, is_return: bool) -> tuple[bool, Rules | None]:
        """With whether there is code at that address at all. JITs and Go have no entries, but have frame pointers."""
        code, machine = self._code, _MACHINES[name]
        if (mapped := code.spaces.in_process(process, age, pc - is_return)) is None:
            return False, None
        if mapped.file.is_anonymous:
            return True, machine.by_frame_pointer
        if (address := code.address_in_file(mapped, pc - is_return)) is None:
            return True, machine.by_frame_pointer if mapped.file.path == VDSO else None
        if machine.in_sigreturn and code.function_in(mapped.file, address + is_return) == "__kernel_rt_sigreturn":
            return True, machine.in_sigreturn
        if (binary := code.binary(mapped.file)).entry_at(address):
            return True, self._rules_in(mapped.file, address)
        if not binary.has_entries:
            return True, None
        is_stub = not is_return and code.function_in(mapped.file, address).endswith("@plt")
        return True, machine.at_entry if is_stub else machine.by_frame_pointer

    def _read_rules(self, file: CodeFile, address: int) -> Rules | None:
        function = self._code.binary(file).entry_at(address)
        return rules_at(function, address) if function else None


def _find_stack_pointer(machine: _Machine, rules: Rules, registers: Registers) -> None:
    """On arm64, a frame's record may lie anywhere in it, so it does not tell where the caller's frame begins."""
    own = rules.saved.get(machine.fp)
    if rules.base == machine.sp and own and own.how is How.AT_OFFSET and machine.fp in registers:
        registers[machine.sp] = registers[machine.fp] - own.number - rules.offset


def _caller(machine: _Machine, rules: Rules, registers: Registers, memory: _Memory) -> Registers:
    """Raises LookupError if its address is not known."""
    if rules.expression:
        frame = evaluate(rules.expression, [], registers, memory.read)
    else:
        frame = registers[rules.base] + rules.offset
    caller = registers | {machine.sp: frame}
    for register, rule in rules.saved.items():
        try:
            caller[register] = _value(rule, frame, registers, memory)
        except LookupError:
            if register == rules.return_column:
                raise
            # GCC leaves a rule in force after its register is popped, and the copy starts at the stack pointer.
            if rule.how is not How.AT_OFFSET or frame + rule.number >= memory.start:
                caller.pop(register, None)
    caller[machine.pc] = caller.pop(rules.return_column) & machine.address_bits
    if machine.sp not in caller:
        raise LookupError
    return caller


def _value(rule: Rule, frame: int, registers: Registers, memory: _Memory) -> int:
    how, number, expression = rule
    if how is How.AT_OFFSET:
        return memory.read(frame + number)
    if how is How.IS_OFFSET:
        return frame + number & WORD
    if how is How.IN_REGISTER:
        return registers[number]
    if how is How.UNDEFINED:
        raise LookupError
    found = evaluate(expression, [frame], registers, memory.read)
    return memory.read(found) if how is How.AT_EXPRESSION else found
