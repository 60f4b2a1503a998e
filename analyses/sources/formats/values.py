"""The values of a raw event's fields, and how they are written."""

from typing import TypeAlias

Value: TypeAlias = "int | float | str | list[Value] | dict[str, Value]"
# An address in one of these is shown as the kernel's function there.
CODE_FIELDS = frozenset({"function", "func", "call_site", "caller", "callstack_kernel", "ip", "parent_ip", "location"})


class Shown(int):
    """An integer that the trace wants shown in hexadecimal, or with an enum's labels."""

    text = ""

    def __repr__(self) -> str:
        return self.text


class Function(Shown):
    """An address that is shown as the function there."""


def shown_as(value: int, text: str) -> Shown:
    shown = Shown(value)
    shown.text = text
    return shown


def in_hex(value: int) -> Shown:
    return shown_as(value, f"{value:#x}")


def format_value(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + format_members(value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(format_value, value)) + "]"
    if isinstance(value, str) and (not value or " " in value or '"' in value):
        return '"' + value.replace('"', '\\"') + '"'
    return str(value)


def format_members(members: dict[str, Value]) -> str:
    return " ".join(f"{name}={format_value(value)}" for name, value in members.items())
